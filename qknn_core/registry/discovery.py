"""Find plugins through the `qknn` entry points. Built-ins arrive the same way as anyone's."""

from __future__ import annotations

import inspect
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any, Never, TypeAlias, TypeVar, cast

import pluggy

from qknn_core.errors import PluginError
from qknn_core.interfaces import Backend, Plugin
from qknn_core.registry.hooks import HOOKS, Specifications

P = TypeVar("P", bound=Plugin)
# mypy refuses an abstract class for a plain type[P], although a kind is never instantiated.
Kind: TypeAlias = type[P] | type[Never]
_FIRST_USE = threading.RLock()


class Registry:
    """Every plugin class by kind and name, and the packages that failed to load."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("qknn")
        self._manager.add_hookspecs(Specifications)
        self._classes: dict[str, list[type[Plugin]]] = {}
        self.failures: dict[str, str] = {}

    def load_entry_points(self) -> None:
        """Add every installed package's plugins, and record those that fail."""
        for entry in entry_points(group="qknn"):
            try:
                self.add(entry.load(), entry.value)
            except Exception as error:  # one broken package must not stop the others
                self.failures[entry.value] = f"{type(error).__name__}: {error}"
                logging.getLogger("qknn").warning("Plugin %s failed to load: %s", entry.value, error)

    def add(self, module: object, source: str) -> None:
        """Register the hooks of `module`, all or none."""
        self._manager.register(module, source)
        try:
            self._manager.check_pending()
            self._classes[source] = [
                _checked(plugin, kind, hook)
                for kind, hook in HOOKS.items()
                for implementation in getattr(self._manager.hook, hook).get_hookimpls()
                if implementation.plugin is module
                for plugin in implementation.function()
            ]
        except Exception:
            self._manager.unregister(module)
            raise

    def remove(self, source: str) -> None:
        """Undo `add`."""
        self._manager.unregister(name=source)
        del self._classes[source]

    def entries(self, kind: Kind[P], name: str | None = None) -> list[tuple[type[P], str]]:
        """Each class of a kind with the module that registered it, in order of name."""
        found = [
            (c, source)
            for source, classes in self._classes.items()
            for c in classes
            if name in (None, c.name) and issubclass(c, kind)
        ]
        return sorted(found, key=lambda entry: entry[0].name)

    def names(self, kind: Kind[Plugin]) -> list[str]:
        """The names of a kind's plugins, sorted."""
        return sorted({plugin.name for plugin, _ in self.entries(kind)})

    def find(self, kind: Kind[P], name: str) -> type[P]:
        """The one class of this kind and name."""
        claims = self.entries(kind, name)
        if len(claims) == 1:
            return claims[0][0]
        if claims:
            sources = " and ".join(source for _, source in claims)
            raise PluginError(
                f"The {noun(kind)} name {name!r} is claimed by {sources}. Uninstall one of them."
            )
        broken = "".join(f" Plugin {source} failed to load: {why}." for source, why in self.failures.items())
        raise PluginError(
            f"Unknown {noun(kind)} {name!r}. Choose from {', '.join(self.names(kind))}, "
            f"or install the package that provides it.{broken}"
        )


def noun(kind: Kind[Plugin]) -> str:
    """What messages call a kind, such as "encoder"."""
    return str(cast(Any, kind).kind)


def _checked(plugin: object, kind: type[Plugin], hook: str) -> type[Plugin]:
    if not (isinstance(plugin, type) and issubclass(plugin, kind) and plugin.name):
        raise PluginError(f"{hook} must return subclasses of {kind.__name__} with a name, got {plugin!r}.")
    if inspect.isabstract(plugin):
        raise PluginError(f"{plugin.__name__} must define {', '.join(sorted(plugin.__abstractmethods__))}.")
    return plugin


@cache
def _discovered() -> Registry:
    found = Registry()
    found.load_entry_points()
    return found


def registry() -> Registry:
    """The process's registry, filled on first use."""
    with _FIRST_USE:
        return _discovered()


@contextmanager
def registered(module: object, source: str = "temporary") -> Iterator[None]:
    """Make the hooks of a module or object available by name, for the length of a `with` block."""
    registry().add(module, source)
    try:
        yield
    finally:
        registry().remove(source)


def is_installed(backend: type[Backend]) -> bool:
    """Whether a backend's SDK is present, found without importing it."""
    return all(find_spec(module) for module in backend.modules)
