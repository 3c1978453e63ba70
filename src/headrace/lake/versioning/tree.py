"""The map from names to table versions, as a hash trie: a change rewrites one path of it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping

from headrace.lake.format.objects import Entry, Tree
from headrace.lake.store import Store

_LEAF_SIZE = 64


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


def differences(
    store: Store, old: str | None, new: str | None
) -> Iterator[tuple[Entry | None, Entry | None]]:
    """The entries that differ, as (old, new), without reading what the trees share."""
    if old == new:
        return
    left, right = (store.get(root, Tree) if root else Tree() for root in (old, new))
    if left.children and right.children:
        for digit in left.children | right.children:
            yield from differences(store, left.children.get(digit), right.children.get(digit))
        return
    before, after = (entries(store, root) if root else {} for root in (old, new))
    for key in before | after:
        if before.get(key) != after.get(key):
            yield before.get(key), after.get(key)
