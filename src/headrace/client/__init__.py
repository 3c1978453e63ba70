"""The Python API. Everything that a user can do is here."""

from headrace.client.checks import Checks
from headrace.client.imports import Imports
from headrace.client.parameters import Parameters
from headrace.client.pipeline import Pipeline
from headrace.client.queries import Queries
from headrace.client.scaffold import Scaffold
from headrace.client.tables import Tables
from headrace.graph.csv import CsvOptions

__all__ = ["Client", "CsvOptions"]


class Client(Scaffold, Pipeline, Checks, Parameters, Imports, Queries, Tables):
    """A project and its lake.

    Each call reads them afresh and holds nothing open afterwards. Every error that it raises is a
    `HeadraceError`.
    """
