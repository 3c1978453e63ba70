"""The lake's operations in any order, against a model that is a few dicts."""

import os
from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

import headrace
from tests.support.projects import Project
from tests.support.tables import add

EXAMPLES = int(os.environ.get("LAKE_MODEL_EXAMPLES", 5))
CONFLICT = "conflict"
names = st.sampled_from(["t", "t", "u"])
picks = st.integers(0, 50)


class History:
    """A commit maps names to sets of rows. Each row is written once, and is positive if appended."""

    def __init__(self):
        self.tables, self.ancestors = {}, {}

    def add(self, commit, tables, parents):
        self.tables[commit] = tables
        self.ancestors[commit] = {commit}.union(*(self.ancestors[each] for each in parents))

    def merged(self, ours, theirs):
        common = self.ancestors[ours] & self.ancestors[theirs]
        base, *others = (
            c for c in sorted(common) if sum(c in self.ancestors[each] for each in common) == 1
        )
        for other in others:
            both = self.merged(base, other)
            unknown = {name: frozenset([object()]) for name in both if both[name] == CONFLICT}
            self.add(f"{base}+{other}", both | unknown, [base, other])
            base = f"{base}+{other}"
        sides = [self.tables[commit] for commit in (base, ours, theirs)]
        found = {name: merged_rows(*(side.get(name) for side in sides)) for name in "tu"}
        return {name: rows for name, rows in found.items() if rows}


def merged_rows(base, ours, theirs):
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    base = base or frozenset()
    if ours and theirs and ours & theirs == base and all(n > 0 for n in ours ^ theirs):
        return ours | theirs
    return CONFLICT


class LakeMachine(RuleBasedStateMachine):
    def __init__(self, project):
        super().__init__()
        self.project, self.client = project, project.client
        self.numbers, self.history, self.compacted = count(1), History(), set()
        first = add(project, 0).commit
        self.history.add(first, {"t": frozenset([0])}, [])
        self.branches, self.tags = {"main": first}, {}
        #: The commits that no `gc` may have dropped.
        self.alive = [first]
        self.create_branch(0)

    def branch(self, pick):
        return list(self.branches)[pick % len(self.branches)]

    def commit(self, pick):
        return self.alive[-1 - pick % len(self.alive)]

    def tables(self, branch):
        return self.history.tables[self.branches[branch]]

    def check(self, commit, ref=None):
        expected, ref = self.history.tables[commit], ref or f"@{commit}"
        assert [table.name for table in self.client.get_tables(ref)] == sorted(expected)
        if sql := " UNION ALL ".join(f"SELECT '{name}', n FROM {name}" for name in expected):
            rows = [(name, n) for name in expected for n in expected[name]]
            assert sorted(self.project.rows(sql, ref=ref)) == sorted(rows)

    def moved(self, branch, tables, *merged):
        tip = self.client.get_branch(branch).hash
        tables = {name: rows for name, rows in tables.items() if rows}
        if tip not in self.history.tables:
            self.history.add(tip, tables, [self.branches[branch], *merged])
            self.alive.append(tip)
        assert self.history.tables[tip] == tables
        self.branches[branch] = tip
        self.check(tip, branch)

    @rule(pick=picks, table=names)
    def replace(self, pick, table):
        branch, n = self.branch(pick), -next(self.numbers)
        add(self.project, n, table, "replace", branch=branch)
        self.moved(branch, self.tables(branch) | {table: frozenset([n])})

    @rule(pick=picks, table=names)
    def append(self, pick, table):
        branch, n = self.branch(pick), next(self.numbers)
        add(self.project, n, table, branch=branch)
        before = self.tables(branch)
        self.moved(branch, before | {table: before.get(table, frozenset()) | {n}})

    @rule(pick=picks, table=names)
    def drop(self, pick, table):
        self.client.delete_table(table, branch := self.branch(pick), if_exists=True)
        self.moved(branch, self.tables(branch) | {table: None})

    @rule(pick=picks, table=names)
    def compact(self, pick, table):
        if table in self.tables(branch := self.branch(pick)):
            done = self.client.compact_table(table, branch)
            assert done.files_after == 1
            self.compacted.update([table] if done.files_before > 1 else [])
            self.moved(branch, self.tables(branch))

    @rule(pick=picks, to=picks)
    def rollback(self, pick, to):
        self.client.rollback(f"@{self.commit(to)}", branch := self.branch(pick))
        self.moved(branch, self.history.tables[self.commit(to)])

    @rule(pick=picks, to=picks, table=names)
    def revert(self, pick, to, table):
        branch, source = self.branch(pick), self.commit(to)
        if rows := self.history.tables[source].get(table):
            self.client.revert_table(
                table, source_ref=f"@{source}", into_branch=branch, replace=True
            )
            self.moved(branch, self.tables(branch) | {table: rows})

    @rule(pick=picks, source=picks, take=st.booleans())
    def merge(self, pick, source, take):
        self.merge_commit(self.branch(pick), self.commit(source), take)

    @rule(left=picks, right=picks, take=st.booleans())
    def append_on_two_branches_and_merge_each_into_the_other(self, left, right, take):
        self.append(left, "t")
        self.append(right, "t")
        ours, theirs = (self.branches[self.branch(pick)] for pick in (left, right))
        self.merge_commit(self.branch(left), theirs, take)
        self.merge_commit(self.branch(right), ours, take)

    def merge_commit(self, branch, source, take):
        expected = self.history.merged(self.branches[branch], source)
        certain = {name for name in expected if expected[name] == CONFLICT}
        try:
            self.client.merge(f"@{source}", branch)
            assert not certain
        except headrace.ConflictError as error:
            named = {name for name in "tu" if f"public.{name}:" in str(error)}
            # Compaction hides which rows were appended.
            assert certain <= named <= certain | self.compacted
            assert self.client.get_branch(branch).hash == self.branches[branch]
            self.client.merge(f"@{source}", branch, **{"take" if take else "keep": "*"})
            winner = self.history.tables[source] if take else self.tables(branch)
            expected |= {name: winner.get(name) for name in named}
        self.moved(branch, expected, source)

    @rule(start=picks)
    def create_branch(self, start):
        made = self.client.create_branch(f"b{next(self.numbers)}", f"@{self.commit(start)}")
        self.branches[made.name] = self.commit(start)

    @rule(start=picks)
    def create_tag(self, start):
        made = self.client.create_tag(f"v{next(self.numbers)}", f"@{self.commit(start)}")
        self.tags[made.name] = self.commit(start)

    @rule(pick=picks)
    def delete_branch(self, pick):
        if (branch := self.branch(pick)) != "main":
            self.client.delete_branch(branch, discard="*")
            del self.branches[branch]

    @rule(older_than=st.sampled_from([None, "0"]), grace=st.sampled_from(["0", "0", "1h"]))
    def gc(self, older_than, grace):
        self.client.gc(older_than=older_than, grace=grace)
        before, tips = self.alive, {*self.branches.values(), *self.tags.values()}
        reached = tips if older_than else set().union(*map(self.history.ancestors.get, tips))
        self.alive = [commit for commit in before if commit in reached or grace != "0"]
        for commit in before:
            with suppress(*([] if commit in self.alive else [headrace.NotFoundError])):
                self.check(commit)

    def teardown(self):
        assert {each.name: each.hash for each in self.client.get_branches()} == self.branches
        assert {each.name: each.hash for each in self.client.get_tags()} == self.tags


def test_the_lake_behaves_as_its_model(tmp_path_factory, new_lake):
    def machine():
        new_lake()
        return LakeMachine(Project(tmp_path_factory.mktemp("model") / "shop"))

    run_state_machine_as_test(
        machine, settings=settings(max_examples=EXAMPLES, stateful_step_count=20)
    )
