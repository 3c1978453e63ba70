import pytest

from headrace.engine.session import Session
from headrace.lake.lake import Lake


@pytest.fixture
def session(project):
    project.write({"a.sql": "SELECT 1"}).build()
    with (
        Lake.open(project.root / ".headrace") as lake,
        lake.storage.scratch() as scratch,
        Session(lake, lambda _: None, project.root, scratch=scratch) as opened,
    ):
        yield opened
