"""Importing a project's files afresh for each job, so that no model sees another's globals."""

import __future__

import os
import sys
import sysconfig
from functools import cache, lru_cache
from importlib import machinery, util
from types import CodeType, ModuleType
from typing import Any

import headrace


@cache
def installed_folders() -> tuple[str, ...]:
    """Where the code lies that an environment's fingerprint stands for."""
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return tuple(os.path.join(folder, "") for folder in (*folders, *headrace.__path__))


@lru_cache(maxsize=256)
def _compiled(source: str, path: str) -> CodeType:
    # Annotations stay unevaluated: they may name what the environment lacks or the file omits.
    flags = __future__.annotations.compiler_flag
    code: CodeType = compile(source, path, "exec", flags, dont_inherit=True, optimize=0)
    return code


class ProjectModules:
    """While entered, imports find the function's folder and the project's root."""

    def __init__(self, root: str, path: str, sources: dict[str, str]) -> None:
        self._root, self._path = root, path
        self._sources = sources = {os.path.join(root, name): text for name, text in sources.items()}

        class Loader(machinery.SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                text = sources.get(self.path)
                return _compiled(self.get_source(fullname) if text is None else text, self.path)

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

    def strangers(self) -> list[str]:
        """The packages loaded since entry that are neither installed nor fingerprinted."""
        return sorted(
            {
                name.partition(".")[0]
                for name, file in self._loaded().items()
                if file and file not in self._sources
            }
        )

    def __enter__(self) -> None:
        self._before = set(sys.modules)
        self._search_path = list(sys.path)
        # After the standard library, so that a model in `statistics.py` does not replace it.
        installed = next(
            (i for i, e in enumerate(sys.path) if e.endswith("-packages")), len(sys.path)
        )
        folder = os.path.dirname(os.path.join(self._root, self._path))
        sys.path[installed:installed] = dict.fromkeys((folder, self._root))
        sys.path_hooks.insert(0, self._find)

    def __exit__(self, *_: object) -> None:
        for name in self._loaded():
            del sys.modules[name]
        sys.path[:] = self._search_path
        sys.path_hooks.remove(self._find)
        for entry in [entry for entry in sys.path_importer_cache if self._owns(entry)]:
            del sys.path_importer_cache[entry]

    def _find(self, entry: str) -> Any:
        if not self._owns(entry):
            raise ImportError
        return self._finder(entry)

    def _owns(self, path: str) -> bool:
        path = os.path.join(path, "")
        return path.startswith(os.path.join(self._root, "")) and not path.startswith(
            installed_folders()
        )

    def _loaded(self) -> dict[str, str | None]:
        """New modules that are not installed ones, with their files. A bare folder has none."""
        found: dict[str, str | None] = {}
        for name in sys.modules.keys() - self._before:
            attributes = getattr(sys.modules.get(name), "__dict__", {})
            file = attributes.get("__file__")
            if isinstance(file, str) and os.path.isabs(file):
                if not file.startswith(installed_folders()):
                    found[name] = file
            elif attributes.get("__spec__") and any(
                map(self._owns, attributes.get("__path__", ()))
            ):
                found[name] = None
        return found
