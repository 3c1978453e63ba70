"""The map from names to table versions, as a hash trie: a change rewrites one path of it."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from headrace.lake.format.objects import Entry, Tree
from headrace.lake.store import Store

_LEAF_SIZE = 64

#: A name's entries in two trees, as (old, new).
Change = tuple[Entry | None, Entry | None]


def _digit(key: str, depth: int) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[depth]


def lookup(store: Store, root: str, key: str) -> Entry | None:
    tree, depth = store.get(root, Tree), 0
    while child := tree.children and tree.children.get(_digit(key, depth)):
        tree, depth = store.get(child, Tree), depth + 1
    return tree.entries.get(key)


def entries(store: Store, root: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    level = [root]
    while level:
        trees = store.get_all(level, Tree)
        for tree in trees:
            found |= tree.entries
        level = [child for tree in trees for child in tree.children.values()]
    return found


def updated(
    store: Store, root: str | None, changes: Mapping[str, Entry | None], depth: int = 0
) -> str:
    """The tree with entries set, or removed where the change is None."""
    tree = store.get(root, Tree) if root else Tree()
    if not tree.children:
        kept = {key: entry for key, entry in {**tree.entries, **changes}.items() if entry}
        if len(kept) <= _LEAF_SIZE:
            return store.add(Tree(entries=kept))
        changes = kept
    groups: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for key, entry in changes.items():
        groups[_digit(key, depth)][key] = entry
    children = {
        digit: updated(store, tree.children.get(digit), group, depth + 1)
        for digit, group in groups.items()
    }
    return store.add(Tree(children=tree.children | children))


def differences(store: Store, old: str | None, new: str | None) -> list[Change]:
    """The entries that differ, without reading what the trees share."""
    return all_differences(store, [(old, new)])[0]


def all_differences(
    store: Store, pairs: Sequence[tuple[str | None, str | None]]
) -> list[list[Change]]:
    """The `differences` of many pairs of trees, with one call to the catalog for each level."""
    found: list[list[Change]] = [[] for _ in pairs]
    level = [(own, old, new) for own, (old, new) in zip(found, pairs, strict=True) if old != new]
    while level:
        store.get_all([root for _, *roots in level for root in roots if root], Tree)
        below = []
        for changes, old, new in level:
            left, right = (store.get(root, Tree) if root else Tree() for root in (old, new))
            if left.children and right.children:
                below += [
                    (changes, left.children.get(digit), right.children.get(digit))
                    for digit in {
                        digit for digit, _ in left.children.items() ^ right.children.items()
                    }
                ]
            else:
                changes += _changes(*(entries(store, root) if root else {} for root in (old, new)))
        level = below
    return found


def _changes(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> list[Change]:
    """One key means one name, and names are slow to compare."""
    return [
        (old, new)
        for key, old in before.items()
        if not (new := after.get(key)) or old.version != new.version or old.owner != new.owner
    ] + [(None, new) for key, new in after.items() if key not in before]
