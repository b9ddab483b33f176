"""The keys of the Compose screen."""

from __future__ import annotations

from textual.binding import Binding, BindingType

BINDINGS: list[BindingType] = [
    Binding(
        "ctrl+g,f5",
        "go",
        "Submit",
        tooltip="Go straight to the confirmation",
        id="compose.submit",
    ),
    Binding("ctrl+r", "review", "Review", tooltip="Review every trial", id="compose.review"),
    Binding("ctrl+s", "save", "Save", tooltip="Save as a preset", id="compose.save"),
    Binding(
        "ctrl+o",
        "load",
        "Open",
        tooltip="Open a preset, or import a file or command",
        id="compose.load",
    ),
    Binding("ctrl+n", "add", "Add", tooltip="Add a parameter", show=False, id="compose.add"),
    Binding(
        "ctrl+t",
        "pair",
        "Pair",
        tooltip="Pair this list with another",
        show=False,
        id="compose.pair",
    ),
    Binding(
        "ctrl+l",
        "check",
        "Check",
        tooltip="Ask the script's own parser, for its options and about these arguments",
        id="compose.check",
    ),
    Binding(
        "ctrl+y",
        "own_folders",
        "Own folders",
        tooltip="Give each trial its own output folder",
        show=False,
        id="compose.own_folders",
    ),
    Binding(
        "f4",
        "editor",
        "Editor",
        tooltip="Edit the whole preset in $EDITOR",
        show=False,
        id="compose.editor",
    ),
]
