"""Lookup of methods by name: built-in ones, then those that installed packages register."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from texent._utils.errors import TexentError
from texent._utils.settings import find_name, match_name


class Plugin(NamedTuple):
    """An entry point, with the distribution that provides it."""

    name: str
    package: str
    version: str
    target: Any


@cache
def _list_entry_points(group: str) -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {entry_point.name: entry_point for entry_point in entry_points(group=group)}


class Registry[T]:
    """The classes of one kind of method. Built-in names take precedence over entry points.

    Parameters
    ----------
    kind : str
        What error messages call a method of this registry.
    builtins : mapping of str to type
        The built-in classes by name.
    group : str, optional
        The entry-point group of plug-ins.
    """

    def __init__(self, kind: str, builtins: Mapping[str, type[T]], group: str = "") -> None:
        self.kind, self.builtins, self.group = kind, dict(builtins), group

    def list_names(self) -> list[str]:
        """Return the built-in names, followed by those of plug-ins."""
        plugins = _list_entry_points(self.group) if self.group else {}
        return list(dict.fromkeys([*self.builtins, *plugins]))

    def resolve_name(self, name: object, keywords: Iterable[str] = ()) -> str:
        """Return the registered name or keyword that matches `name`.

        Installed packages are scanned only if no built-in name matches, because that is slow.
        """
        builtin = find_name(name, [*self.builtins, *keywords])
        return builtin or match_name(self.kind, name, [*self.list_names(), *keywords])

    def load(self, name: str) -> Any:
        """Return the built-in class or the plug-in's object that is registered as `name`."""
        return self.builtins.get(name) or self._load_plugin(name).target

    def _load_plugin(self, name: str) -> Plugin:
        """Import the plug-in that is registered as `name`."""
        entry_point = _list_entry_points(self.group)[name]
        package = entry_point.dist
        try:
            return Plugin(name, package.name, package.version, entry_point.load())
        except Exception as error:  # Importing runs arbitrary third-party code.
            raise TexentError(
                f"the {self.kind} '{name}' of package {package.name} cannot be imported: {error!r}."
            ) from error

    def find_plugin(self, target: object) -> Plugin | None:
        """Return the plug-in whose entry point refers to the class or function `target`."""
        for name, entry_point in _list_entry_points(self.group).items():
            if entry_point.attr == getattr(target, "__qualname__", None):
                plugin = self._load_plugin(name)
                if plugin.target is target:
                    return plugin
        return None
