"""A project as Dagster assets and checks, built by the `headrace` command."""

from importlib.util import find_spec

from headrace.core.extras import missing_extra

if not find_spec("dagster"):
    raise ModuleNotFoundError(missing_extra("dagster", "The Dagster integration"))

from headrace.integrations.dagster.assets import headrace_assets, headrace_scenario_checks
from headrace.integrations.dagster.invocation import HeadraceCliInvocation
from headrace.integrations.dagster.project import DagsterProjectPrepareError, HeadraceProject
from headrace.integrations.dagster.resource import HeadraceCliResource
from headrace.integrations.dagster.selection import build_headrace_asset_selection
from headrace.integrations.dagster.sqlbuild import (
    SqlBuildCliInvocation,
    SqlBuildCliResource,
    SqlBuildDagsterTranslator,
    SqlBuildProject,
    build_sqlbuild_asset_selection,
    sqlbuild_assets,
    sqlbuild_scenario_checks,
)
from headrace.integrations.dagster.translator import HeadraceDagsterTranslator

__all__ = [
    "DagsterProjectPrepareError",
    "HeadraceCliInvocation",
    "HeadraceCliResource",
    "HeadraceDagsterTranslator",
    "HeadraceProject",
    "SqlBuildCliInvocation",
    "SqlBuildCliResource",
    "SqlBuildDagsterTranslator",
    "SqlBuildProject",
    "build_headrace_asset_selection",
    "build_sqlbuild_asset_selection",
    "headrace_assets",
    "headrace_scenario_checks",
    "sqlbuild_assets",
    "sqlbuild_scenario_checks",
]
