"""The manual is true: its examples run, its links lead somewhere, and it names every command."""

import ast
import gzip
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

import headrace
from tests.support.projects import REPOSITORY, Project, plain_duckdb
from tests.support.terminal import commands, invoke, parse

DOCS = REPOSITORY / "docs"
PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
#: A block whose first line is a path is a file.
FILE = re.compile(r"(?:--|#) ([\w/]+\.\w+)\n")
#: What needs a server, a cluster or another tool's files. It is parsed, and not run.
NOT_RUN = re.compile(
    r"^(make|pip|export) |headrace (serve|lake)|--executor|://|warehouse/app"
    r"|\b(dagster|airflow|RestCatalog)\b|\A@"
)
#: What differs from one run to the next: commits and seconds.
VARYING = re.compile(r"\b[0-9a-f]{12}\b|\d+\.\d\d s\b")


def blocks(page):
    return BLOCK.findall(page.read_text())


def shell_lines(text):
    return [each for line in text.splitlines() for each in line.split(" && ")]


def headrace_call(line):
    """The variables and the arguments of a line that calls headrace, else None."""
    if not (match := re.fullmatch(r"((?:\w+=\S+ )*)headrace (.*)", line)):
        return None
    return dict(pair.split("=") for pair in match[1].split()), shlex.split(match[2], comments=True)


def run_line(line, monkeypatch, code=0):
    if line.startswith("cd "):
        monkeypatch.chdir(line.removeprefix("cd "))
        return ""
    if not (call := headrace_call(line)):
        assert line.startswith(("cat > ", "echo ", "printf ")), "Add it to NOT_RUN, or here."
        return subprocess.check_output(["sh", "-c", line], text=True)
    with monkeypatch.context() as patch:
        for name, value in call[0].items():
            patch.setenv(name, value)
        return invoke(".", *call[1], code=code)


def follow(page, monkeypatch):
    """Do in the current folder what a page shows, in order, and compare what is printed."""
    names = {"client": headrace.Client()}
    for language, text in blocks(page):
        if file := FILE.match(text):
            Project(Path.cwd()).write({file[1]: text})
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                line, _, shown = step.partition("\n")
                code = 1 if re.search(r"^(Failed\.|models/\S+:\d+: )", shown, re.MULTILINE) else 0
                printed = VARYING.sub("#", run_line(line, monkeypatch, code))
                parts = map(re.escape, VARYING.sub("#", shown).split("...\n"))
                assert re.fullmatch(r"(?:.*\n)*".join(parts), printed), f"{line}\n{printed}"
        elif language == "sh":
            for line in [text] if "<<" in text else shell_lines(text):
                if not NOT_RUN.search(line):
                    run_line(line, monkeypatch)
        elif language == "python" and not NOT_RUN.search(text):
            exec(text, names)


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(DOCS / "tutorial.md", monkeypatch)
    assert Project(tmp_path / "shop").rows("SELECT shop FROM behind") == [("south",)]


def test_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(REPOSITORY / "README.md", monkeypatch)
    shown = dict(blocks(REPOSITORY / "README.md"))
    python = "from typing import Annotated\nimport pyarrow, headrace\n" + shown["python"]
    project = Project(Path.cwd())
    project.write({"models/shop_revenue.sql": shown["sql"], "models/best.py": python}).build()
    assert project.rows("SELECT shop FROM best_shop") == [("north",)]
    project.edit("models/shop_revenue.sql", "amount", "amout")
    assert project.problems() == shown[""].splitlines()


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    """The starter project, built, with the files, tables and branch that the pages name."""
    project = Project(tmp_path_factory.mktemp("docs") / "shop")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(project.root.parent / "cache"))
        patch.delenv("HEADRACE_LAKE", raising=False)
        project.client.init()
        project.build()
        project.load("raw.events", "n\n1\n")
        project.client.create_branch("dev")
    rows = "order_id,shop,amount,ordered_at\n{},north,60,2026-03-02 10:00:00\n"
    project.write(
        {
            "exports/a.csv": rows.format(1),
            "exports/b.csv.gz": gzip.compress(rows.format(2).encode()),
        }
    )
    with plain_duckdb() as db:
        db.execute(f"ATTACH '{project.root}/shop.duckdb'")
        db.execute(f"CREATE TABLE shop.users AS FROM '{project.root}/exports/a.csv'")
        for name in ("orders", "titanic", "exports/c"):
            db.execute(f"COPY shop.users TO '{project.root}/{name}.parquet'")
    return project.root


def has_examples(page):
    return page.stem not in ("README", "tutorial") and any(
        FILE.match(text) or (language in ("sh", "python") and not NOT_RUN.search(text))
        for language, text in blocks(page)
    )


@pytest.mark.filterwarnings("ignore:Iceberg scan planning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if has_examples(page)], ids=lambda page: page.stem
)
def test_a_page_works_in_the_starter_project(starter, tmp_path, monkeypatch, page):
    project = Project(shutil.copytree(starter, tmp_path / "shop"))
    monkeypatch.chdir(project.root)
    if page.stem in ("client", "data"):
        project.client.import_files("raw.orders", "orders.parquet")
    follow(page, monkeypatch)
    if any(FILE.match(text) for _, text in blocks(page)):
        monkeypatch.setenv("HEADRACE_SECRET_API_KEY", "hidden")
        assert len(project.build().nodes) > 3
    if page.stem == "testing":
        assert [check.status for check in project.client.test().checks] == ["passed", "passed"]
        assert len(project.client.freshness().checks) == 1


def test_the_project_file_with_every_key_is_read(folder):
    [text] = [text for language, text in blocks(DOCS / "projects.md") if language == "toml"]
    folder.write({"headrace.toml": text, "models/staging/a.sql": "SELECT '@@region' AS region"})
    folder.build()
    assert folder.rows("FROM dev.a") == [("north",)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_example_parses(page):
    for language, text in blocks(page):
        if language == "python":
            ast.parse(text)
        elif language == "sh":
            for call in filter(None, map(headrace_call, shell_lines(text))):
                assert parse(call[1])
        elif language == "crontab":
            assert parse(shlex.split(re.search(r"/headrace (.*) >>", text)[1]))


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    readme = prose(REPOSITORY / "README.md")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_reference_names_every_command_and_extra():
    text = (DOCS / "reference.md").read_text()
    named = set()
    for cell in re.findall(r"^\| (.*?) \| ", text, re.MULTILINE):
        for first, rest in re.findall(r"`([a-z][\w-]*) ?([a-z\\|]*)", cell):
            named |= {(first,), *((first, word) for word in rest.split("\\|"))}
    assert {words for words, _ in commands() if words} - named == set()
    metadata = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert {(extra,) for extra in metadata["optional-dependencies"]} <= named
    for method in re.findall(r"`(\w+)\(\)`", text):
        assert callable(getattr(headrace.Client, method))


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    spellings = {tuple(p.opts) for _, command in commands() for p in command.params}
    options = [names for names in spellings if names[0].startswith("-")]
    assert {names[0] for names in options if not any(name in manual for name in names)} == set()
