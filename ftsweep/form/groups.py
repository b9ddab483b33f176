"""A preset's groups, each with what it is for and how many trials it has."""

from __future__ import annotations

from msgspec import Struct, structs

from ftsweep import debug
from ftsweep.errors import FtsweepError
from ftsweep.expansion.resolve import Choices, fold, group_names
from ftsweep.language.preset import Preset
from ftsweep.service.planning.preview import preview
from ftsweep.sweep.phrases import counted
from ftsweep.workspace import Workspace

_MOST_COUNTED = 5000  # combinations; counting more would keep the user waiting


class Group(Struct, frozen=True):
    name: str
    description: str = ""
    size: str = ""  # such as "12 trials"; empty if the group has a mistake

    @property
    def about(self) -> str:
        return ": ".join(filter(None, (self.size, self.description)))


def groups(ws: Workspace, preset: Preset, choices: Choices) -> list[Group]:
    """The preset's own groups and those that it inherits. Raises InputError if it is unreadable."""
    names = group_names(preset, ws.site)
    return [_describe(ws, preset, structs.replace(choices, group=name)) for name in names]


def _describe(ws: Workspace, preset: Preset, choices: Choices) -> Group:
    description = size = ""
    with debug.ignoring(FtsweepError):  # the form says why, if it is chosen
        own, shared = (fold(preset, g, ws.site).get("description") for g in (choices.group, None))
        description = " ".join(str(own).split()) if own and own != shared else ""
        grid = preview(ws, preset, choices).grid
        if grid.combinations > _MOST_COUNTED:
            size = counted(grid.combinations, "combination")
        else:
            size = counted(grid.count, "trial")
    return Group(choices.group or "", description, size)
