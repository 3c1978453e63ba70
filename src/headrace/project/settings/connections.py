"""SQLBuild's connections. The lake takes the place of their database files."""

from headrace.project.syntax.options import Options, Reader

_KEYS = ("database", "extensions", "settings", "attach")


class Connections:
    """Those under `[connections]`, the one in `[connection]`, and those written into targets."""

    def __init__(self, top: Reader) -> None:
        self._top, self._named = top, dict(top.sections("connections", "Connection"))
        self._unnamed = top.section("connection")
        self._inline = {
            name: target.section("connection")
            for name, target in top.sections("targets", "Target")
            if isinstance(target.options.get("connection"), Options)
        }
        unnamed = [self._unnamed] if self._unnamed.options else []
        self.all = [*self._named.values(), *self._inline.values(), *unnamed]

    def active(self, target: str | None, name: str | None) -> Reader:
        """The target's own, else the one that it names, else the only one. It may be empty.

        Only its keys are checked, as the others may be for a warehouse.
        """
        only = self.all[0] if not name and len(self.all) == 1 else self._unnamed
        connection = self._inline.get(target or "") or self._named.get(name or "") or only
        connection.untaken(_KEYS)
        connection.finish()
        return connection
