from collections import Counter

import duckdb
import pytest

from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.increments.state import Files, Glob, sources
from headrace.increments.update import ALWAYS, Build, update
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.sql.reasons import RunWhole
from headrace.sql.references import analyze
from headrace.write import writes
from headrace.write.change import change_rows, rows_where
from headrace.write.schemas import new_schema


def name_of(name):
    return TableName("main", name)


class Pipeline:
    """Tables in a lake and models over them, beside the same in plain DuckDB."""

    def __init__(self, root):
        self.root = root
        self.lake = Lake.temporary(root / "lake")
        self.plain = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        self.plain.execute(f"SET TimeZone = 'UTC'; SET file_search_path = '{root}'")
        self.tables, self.views, self.models, self.states = {}, {}, {}, {}
        #: Of the last build: each model's `Update`, or its `RunWhole`.
        self.outcomes = {}
        self._sessions = 0

    def session(self):
        self._sessions += 1
        (scratch := self.root / f"scratch{self._sessions}").mkdir()
        return Session(self.lake, self._relation, self.root, scratch=scratch).recycled()

    def _relation(self, name):
        if view := self.views.get(name):
            return TableVersion(new_schema(()), view=view)
        return self.tables.get(name)

    def replace(self, name, sql, partitioning=()):
        self.plain.execute(f"CREATE OR REPLACE TABLE {name} AS {sql}")
        with self.session() as session:
            rows = session.describe(sql)
            self.tables[name_of(name)] = writes.create(session, rows, name, partitioning)

    def append(self, name, sql):
        self.plain.execute(f"INSERT INTO {name} BY NAME {sql}")
        table = self.tables[name_of(name)]
        with self.session() as session:
            rows = session.describe(sql)
            table = writes.append(session, table, rows, name, table.partitioning)
        self.tables[name_of(name)] = table

    def delete(self, name, predicate):
        self.plain.execute(f"DELETE FROM {name} WHERE {predicate}")
        with self.session() as session:
            table = self.tables[name_of(name)]
            removal = rows_where(session, table, predicate, name)
            table = change_rows(session, table, name, remove=removal)
        self.tables[name_of(name)] = table

    def compact(self, name):
        with self.session() as session:
            self.tables[name_of(name)] = writes.compact(session, self.tables[name_of(name)], name)

    def query(self, sql):
        with self.session() as session:
            return analyze(session, sql, "main", self.views.get).query

    def view(self, name, sql):
        self.plain.execute(f"CREATE VIEW {name} AS {sql}")
        self.views[name_of(name)] = self.query(sql)

    def model(self, name, sql):
        self.models[name] = self.query(sql)

    def files(self, name):
        return self.lake.files(self.tables[name_of(name)])

    def state(self, query):
        return {
            each: self._listed(each.pattern) if isinstance(each, Glob) else self.tables[each]
            for each in sources(query, self.views.get)
        }

    def _listed(self, pattern):
        found = {str(path): path.stat() for path in self.root.glob(pattern)}
        return Files({path: (stat.st_size, str(stat.st_mtime_ns)) for path, stat in found.items()})

    def build(self, thresholds=ALWAYS, check=True, partitioning=()):
        """Build each model, in part where it can be, and say how: by its method or its reason."""
        known, ways = {}, {}
        with self.session() as session:
            for name, query in self.models.items():
                key, after, table = name_of(name), self.state(query), None
                if name in self.states:
                    old, before = self.tables[key], self.states[name]
                    build = Build(name, query, self.views.get, old, before, after)
                    try:
                        done = self.outcomes[name] = update(session, build, known, thresholds)
                        table, ways[name] = done.table, done.method
                    except RunWhole as whole:
                        self.outcomes[name], ways[name] = whole, whole.reason
                if not table:
                    rows = session.describe(session.open(query))
                    table = writes.create(session, rows, name, partitioning)
                self.tables[key], self.states[name] = table, after
                if check:
                    self.check(session, name, query.sql, ways.get(name))
        return ways

    def check(self, session, name, sql, way):
        """Compare as text, in which NaN equals itself and -0.0 is not 0.0."""
        self.plain.execute(f"CREATE OR REPLACE TABLE {name} AS FROM ({sql})")
        texts = "SELECT replace(COLUMNS(*)::VARCHAR, '-nan', 'nan')"
        expected = self.plain.execute(f"{texts} FROM {name}").fetchall()
        scan = session.scan(self.tables[name_of(name)]).sql
        self.rows = session.execute(f"{texts} FROM ({scan})")
        assert Counter(self.rows) == Counter(expected), f"{name} by {way}: {sql}"


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(tmp_path)
