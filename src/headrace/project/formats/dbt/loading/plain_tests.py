"""Plain `not_null` and `unique` tests as Headrace's built-in audits, which are much cheaper."""

import re
from functools import cache

from msgspec.structs import replace

from headrace.pipeline.checks import Audit, Check
from headrace.pipeline.code import SqlCode
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.parsing.discovery import is_built_in_column_test
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.project import Project

_COLUMN = re.compile(r'([A-Za-z_]\w*)|"([^"]+)"')


def with_built_in_audits(declared: Project, project: DbtProject, manifest: DbtManifest) -> Project:
    tests = {(each.name, each.place): each for each in manifest.resources.values() if each.test}
    stored = {node.table for node in declared.nodes if node.kind != "source"}
    is_customized = cache(project.macros.is_customized)

    def column_of(test: Resource) -> str | None:
        assert test.test
        if test.config["where"] or not is_built_in_column_test(test, is_customized):
            return None
        match = _COLUMN.fullmatch(str(test.test.arguments["column_name"]))
        return match and (match[1] or match[2])

    def simplified(check: Check) -> Check:
        test = tests.get((check.name, check.place))
        if not (test and test.test and isinstance(check, Audit) and check.table in stored):
            return check
        # Thresholds, a limit and hooks all change the code.
        is_plain = check.code and type(check.code) is SqlCode and check.code.text.text == test.sql
        if is_plain and (column := column_of(test)):
            return replace(check, name=test.test.name, title=test.name, column=column, code=None)
        return check

    return replace(declared, checks=tuple(map(simplified, declared.checks)))
