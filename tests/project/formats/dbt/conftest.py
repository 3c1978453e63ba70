import duckdb
import pytest

from headrace.project.formats.dbt.parsing.parse import parse_project
from headrace.project.formats.dbt.rendering import Renderer
from headrace.project.formats.dbt.run import Run
from headrace.project.formats.dbt.settings.project import open_project
from tests.support.projects import Project, plain_duckdb


class PlainDatabase:
    def __init__(self):
        self.connection = plain_duckdb()

    def execute(self, sql):
        result = self.connection.execute(sql)
        return [column[0] for column in result.description or ()], result.fetchall()

    def relations(self, database, schema):
        sql = "select table_name, if(table_type = 'VIEW', 'view', 'table') from information_schema.tables where table_schema = ?"
        return dict(self.connection.execute(sql, [schema]).fetchall())

    def columns(self, relation):
        try:
            return [row[:2] for row in self.execute(f"describe from {relation}")[1]]
        except duckdb.CatalogException:
            return []


class DbtFolder(Project):
    """A dbt project named shop, and plain DuckDB for its templates to query."""

    def __init__(self, root):
        super().__init__(root)
        self.database = PlainDatabase()
        self.logged = []
        self.write({"profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb}}}"})
        self.settings("")

    def settings(self, text):
        return self.write({"dbt_project.yml": f"name: shop\nprofile: shop\n{text}"})

    def parse(self, **options):
        self.project = open_project(self.root, **options)
        self.manifest = parse_project(self.project)
        return self.manifest

    def resources(self, **options):
        """By id, less the package if that is shop."""
        assert self.errors(**options) == []
        return {key.replace(".shop.", "."): r for key, r in self.manifest.resources.items()}

    def errors(self, **options):
        return [str(p) for p in self.parse(**options).problems if p.severity == "error"]

    def renderer(self, **options):
        run = Run(self.database, self.logged.append, **options)
        return Renderer(self.project, self.manifest, run)

    def rendered(self, template, **options):
        model = self.write({"models/m.sql": template}).resources(**options)["model.m"]
        return " ".join((model.sql or self.renderer().sql(model).sql).split())


@pytest.fixture
def dbt(tmp_path, new_lake):
    new_lake()
    return DbtFolder(tmp_path / "shop")
