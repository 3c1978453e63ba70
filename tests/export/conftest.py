from tests.support.destinations import database, reports  # noqa: F401
