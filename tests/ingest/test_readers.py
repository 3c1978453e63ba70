"""A format is one module in `ingest/readers`."""

import subprocess
import sys

from headrace.ingest import readers
from headrace.ingest.files import local

LINES = """
from headrace.core.names import literal
from headrace.ingest.reader import FileRows, FormatReader

class READER(FormatReader):
    format, title, suffixes = "lines", "Lines", (".lines",)

    def read(self, files, known, meter):
        for file in files:
            values = ", ".join(map(literal, file.path.read_text().split()))
            yield FileRows(self.session.describe(f"SELECT unnest([{values}]) AS line"), [file])
            meter.done([file])
"""


def test_a_new_format_needs_no_other_edit(folder, tmp_path_factory, monkeypatch, request):
    def forget():
        readers.reader_classes.cache_clear()
        local._formats_by_suffix.cache_clear()
        sys.modules.pop(f"{readers.__name__}.lines", None)

    added = tmp_path_factory.mktemp("readers")
    (added / "lines.py").write_text(LINES)
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(added)])
    forget()
    request.addfinalizer(forget)
    folder.write({"in/a.lines": "x y", "in/b.csv": "line\n7\n"})
    folder.client.import_files("t", folder.root / "in")
    assert folder.rows("FROM t") == [("x",), ("y",), ("7",)]
    assert folder.client.import_files("t", folder.root / "in", mode="append").commit is None


def test_a_csv_file_is_imported_without_loading_arrow(folder):
    folder.write({"a.csv": "n\n1\n"})
    code = (
        "import headrace, sys; print(headrace.Client().import_files('t', 'a.csv').rows, "
        "'pyarrow' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder.root, text=True)
    assert printed.split() == ["1", "False"]
