"""Keys as the user sees them: their names, which apply now, and their ids in the config file."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Iterable
from typing import Any, NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen

from ftsweep.errors import did_you_mean

_NAMES = {"escape": "esc", "pagedown": "pgdn", "pageup": "pgup"}


class Shortcut(NamedTuple):
    """An action that applies now: its keys' names, its binding, and the node that handles it."""

    keys: list[str]
    binding: Binding
    node: DOMNode


def key_name(key: str) -> str:
    """Textual's name for a key, as the footer writes it: `?` for `question_mark`."""
    character = format_key(key)
    return character if len(character) == 1 and character.isascii() else _NAMES.get(key, key)


def shortcuts(screen: Screen[Any]) -> list[Shortcut]:
    """The app's own actions that apply now, the focused widget's first, each with all its keys."""
    found: dict[str, Shortcut] = {}
    for node, binding, enabled, _ in screen.active_bindings.values():
        name = key_name(binding.key)
        focused = screen.focused
        goes_to_field = len(name) == 1 and focused and focused.check_consume_key(name, name)
        if enabled and not goes_to_field and binding.description and (binding.id or binding.show):
            entry = found.setdefault(binding.id or binding.action, Shortcut([], binding, node))
            entry.keys.append(name)
    nodes = list(dict.fromkeys(shortcut.node for shortcut in found.values()))

    def declared_order(shortcut: Shortcut) -> tuple[int, int]:
        """The position in the source. Textual moves a rebound key last, past the footer's end."""
        ids = [binding.id for _, binding in shortcut.node._bindings]
        return nodes.index(shortcut.node), ids.index(shortcut.binding.id)

    return sorted(found.values(), key=declared_order)


def active_key(screen: Screen[Any], id: str) -> str:
    """An action's key, as the user may have rebound it. Empty if it does not apply now."""
    return next((s.keys[0] for s in shortcuts(screen) if s.binding.id == id), "")


def key_for(screen: Screen[Any], id: str) -> str:
    """The key of a screen's action, whether it applies now or not."""
    default = (b.key for _, b in screen._bindings if b.id == id)
    return active_key(screen, id) or key_name(next(default, "?"))


def all_bindings() -> dict[str, Binding]:
    """Every binding with an id. Slow: it imports every screen."""
    package = importlib.import_module("ftsweep.tui")
    return {
        binding.id: binding
        for module in pkgutil.walk_packages(package.__path__, "ftsweep.tui.")
        for _, owner in inspect.getmembers(importlib.import_module(module.name), inspect.isclass)
        if owner.__module__ == module.name
        for binding in vars(owner).get("BINDINGS", ())
        if isinstance(binding, Binding) and binding.id
    }


def unknown_ids(ids: Iterable[str]) -> list[str]:
    """A sentence for each id that no binding has."""
    known = all_bindings()
    sentences = []
    for name in ids:
        if name not in known:
            remedy = did_you_mean(name, known, "docs/keys.md lists the ids.")
            sentences.append(f"[keys] has no action named {name}. {remedy}")
    return sentences
