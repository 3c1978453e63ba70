"""Files that a run writes outside the lake. They wait in scratch space until it has committed."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from headrace.core.errors import HeadraceError
from headrace.core.names import literal
from headrace.core.sql_text import masked, spliced

#: In masked SQL: a string after FROM or JOIN, or the first argument of a function that reads files.
_READ = re.compile(
    r"\b(?:(?<!distinct )from|join|(?:read_\w+|parquet_\w+|sniff_csv)\s*\()\s*('+|\[[',\s]*\])",
    re.IGNORECASE,
)
_STRING = re.compile("'+")


class OutputFiles:
    """Implements `pipeline.deferred.Files`."""

    def __init__(self, root: Path, scratch: Callable[[], AbstractContextManager[Path]]) -> None:
        self._root, self._new_scratch, self._held = root, scratch, ExitStack()
        self._scratch: Path | None = None
        #: For each file or folder, whether all that it held before is to go.
        self._replaces: dict[Path, bool] = {}

    def aside(self, path: str, replaces: bool) -> str:
        final = Path(os.path.realpath(path))
        self._scratch = self._scratch or self._held.enter_context(self._new_scratch())
        self._replaces[final] = replaces
        waiting = _within(self._waiting, final)
        waiting.parent.mkdir(parents=True, exist_ok=True)
        return str(waiting)

    def close(self) -> None:
        self._held.close()

    def redirected(self, sql: str, patterns: Collection[str] = ()) -> str:
        """`patterns` are strings that are known to name files, wherever they stand."""
        if not self._replaces:
            return sql
        code, edits = masked(sql), []
        reads = [range(*found.span(1)) for found in _READ.finditer(code)]
        for start, end in (found.span() for found in _STRING.finditer(code)):
            text = sql[start + 1 : end - 1].replace("''", "'")
            is_read = text in patterns or any(start in span for span in reads)
            if is_read and (preview := self._preview(text)):
                edits.append((start, end, literal(preview)))
        return spliced(sql, edits)

    def publish(self) -> None:
        """Each file is replaced in one step, so that nobody reads half of one."""
        for final, replaces in self._replaces.items():
            try:
                new = {self._final(file): file for file in _files(_within(self._waiting, final))}
                for path, file in new.items():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with TemporaryDirectory(prefix=".", dir=path.parent) as near:
                        moved = shutil.move(file, Path(near, "part"))
                        if path.is_file():
                            shutil.copymode(path, moved)
                        os.replace(moved, path)
                for old in set(_files(final)) - new.keys() if replaces else ():
                    old.unlink()
            except OSError as error:
                raise HeadraceError(
                    f"The tables are published, but {final} cannot be written: {error.strerror}. "
                    "Mend that, and build again."
                ) from error

    @property
    def _waiting(self) -> Path:
        assert self._scratch
        return self._scratch / "waiting"

    def _final(self, waiting: Path) -> Path:
        return Path("/") / waiting.relative_to(self._waiting)

    def _preview(self, pattern: str) -> str | None:
        """A pattern for what this one will match after the commit. None if no new file is in it."""
        whole = Path(os.path.realpath(self._root / os.path.expanduser(pattern)))
        inside = str(_within(Path(), whole))
        if whole.is_relative_to(self._root):  # The root's own name is no pattern.
            inside = str(_within(Path(), Path(glob.escape(str(self._root)))))
            inside = os.path.join(inside, whole.relative_to(self._root))
        if not (new := _matches(self._waiting, inside)):
            return None
        gone = [path for path, replaces in self._replaces.items() if replaces]
        old = _matches(Path("/"), inside)
        kept = {name: file for name, file in old.items() if not any(map(file.is_relative_to, gone))}
        folder = Path(mkdtemp(dir=self._scratch))
        for name, file in (kept | new).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            try:  # DuckDB's ** passes over symbolic links.
                os.link(file.resolve(), folder / name)
            except OSError:
                shutil.copyfile(file, folder / name)
        return str(_within(folder, whole))


def _within(folder: Path, path: Path) -> Path:
    return folder / path.relative_to(path.anchor)


def _matches(folder: Path, pattern: str) -> dict[str, Path]:
    names = glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
    return {name: folder / name for name in names if (folder / name).is_file()}


def _files(path: Path) -> Iterator[Path]:
    return (each for each in (path, *path.rglob("*")) if each.is_file())
