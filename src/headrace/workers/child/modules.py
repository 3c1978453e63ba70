"""Importing a project's files from the text that was fingerprinted."""

import __future__

import os
import sys
import sysconfig
from functools import cache
from importlib import machinery, util
from types import CodeType, ModuleType
from typing import Any

import headrace


@cache
def installed_folders() -> tuple[str, ...]:
    """Where the standard library, installed packages and Headrace lie."""
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return tuple(os.path.join(folder, "") for folder in (*folders, *headrace.__path__))


def _compiled(source: str, path: str) -> CodeType:
    # Annotations stay unevaluated: they may name what the environment lacks or the file omits.
    flags = __future__.annotations.compiler_flag
    code: CodeType = compile(source, path, "exec", flags, dont_inherit=True, optimize=0)
    return code


class ProjectModules:
    def __init__(self, root: str, path: str, sources: dict[str, str]) -> None:
        self._root, self._path = root, path
        sources = {os.path.join(root, name): text for name, text in sources.items()}

        class Loader(machinery.SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                if self.path in sources:
                    return _compiled(sources[self.path], self.path)
                return _compiled(self.get_source(fullname) or "", self.path)

        self._loader = Loader
        self._finder = machinery.FileFinder.path_hook(
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES), (Loader, [".py"])
        )

    def load(self) -> ModuleType:
        name = self._path.removesuffix(".py").replace("/", ".")
        if name in sys.stdlib_module_names or name in sys.modules:
            name = f"_project_{name}"
        file = os.path.join(self._root, self._path)
        spec = util.spec_from_file_location(name, file, loader=self._loader(name, file))
        assert spec and spec.loader
        module = sys.modules[name] = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def install(self) -> None:
        """Let imports find the function's folder and the project's root."""
        # After the standard library, so that a model in `statistics.py` does not replace it.
        installed = next(
            (i for i, e in enumerate(sys.path) if e.endswith("-packages")), len(sys.path)
        )
        folder = os.path.dirname(os.path.join(self._root, self._path))
        sys.path[installed:installed] = dict.fromkeys((folder, self._root))
        sys.path_hooks.insert(0, self._find)

    def _find(self, entry: str) -> Any:
        if not self._owns(entry):
            raise ImportError
        return self._finder(entry)

    def _owns(self, path: str) -> bool:
        path = os.path.join(path, "")
        return path.startswith(os.path.join(self._root, "")) and not path.startswith(
            installed_folders()
        )
