"""The app's themes, and the tones by which screens name a colour's meaning."""

from __future__ import annotations

from typing import Protocol

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

from ftsweep.sweep.states import State

# Every colour is one of xterm's 256, so tmux and screen show the same picture as a direct terminal.
DARK = Theme(
    name="dark",
    primary="#5fafff",
    secondary="#5fd7d7",
    accent="#ffaf5f",
    success="#87d787",
    warning="#ffd75f",
    error="#ff5f5f",
    foreground="#dadada",
    background="#1c1c1c",
    surface="#262626",
    panel="#303030",
    variables={
        "text-muted": "#949494",
        "border-blurred": "#4e4e4e",
        "block-cursor-background": "#005f87",
        "block-cursor-foreground": "#ffffff",
        "scrollbar": "#4e4e4e",
        "scrollbar-background": "#262626",
    },
)
LIGHT = Theme(
    name="light",
    dark=False,
    primary="#005faf",
    secondary="#008787",
    accent="#af5f00",
    success="#008700",
    warning="#875f00",
    error="#d70000",
    foreground="#262626",
    background="#ffffff",
    surface="#eeeeee",
    panel="#e4e4e4",
    variables={
        "text-muted": "#6c6c6c",
        "border-blurred": "#bcbcbc",
        "block-cursor-background": "#afd7ff",
        "block-cursor-foreground": "#000000",
        "scrollbar": "#bcbcbc",
        "scrollbar-background": "#eeeeee",
    },
)
# The terminal's own 8 colours and background. Cursors are reversed, so they show with no colour.
TERMINAL = Theme(
    name="terminal",
    ansi=True,
    primary="ansi_cyan",
    secondary="ansi_cyan",
    accent="ansi_magenta",
    success="ansi_green",
    warning="ansi_yellow",
    error="ansi_red",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    boost="ansi_default",
    variables={
        **BUILTIN_THEMES["ansi-dark"].variables,
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "border-blurred": "ansi_default",
        "block-cursor-foreground": "ansi_default",
        "block-cursor-background": "ansi_default",
        "block-cursor-text-style": "reverse",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-background": "ansi_default",
        "input-cursor-text-style": "reverse",
    },
)
THEMES = (DARK, LIGHT, TERMINAL)

STATE_TONES: dict[State, str] = {
    "waiting": "muted",
    "queued": "warning",
    "running": "primary",
    "succeeded": "success",
    "failed": "error",
    "cancelled": "muted",
    "stopped": "secondary",
    "unknown": "accent",
    "lost": "error",
}


class HasTones(Protocol):
    """All that a widget needs of the app."""

    @property
    def tones(self) -> dict[str, Style]:
        """The Rich style of each tone in the present theme."""


def tones(theme: Theme, variables: dict[str, str]) -> dict[str, Style]:
    """A Rich style for each tone. The empty name is plain text."""
    background = Color.parse(variables["background"])

    def colour(name: str) -> Color:
        if theme.ansi:
            return Color.parse(variables[name])
        if variables[name].startswith("auto"):  # Textual's "whichever contrasts"
            return background + background.get_contrast_text(0.6)
        return background + Color.parse(variables[name])

    def ink(name: str) -> Style:
        return Style(color=colour(name).rich_color)

    named = ("primary", "secondary", "accent", "success", "warning", "error")
    styles = {name: ink(name) for name in named} | {"": Style(), "bold": Style(bold=True)}
    styles["key"] = styles["title"] = styles["primary"] + styles["bold"]
    styles["mark"] = styles["accent"] + styles["bold"]
    styles["match"] = styles["warning"] + Style(reverse=True)
    if theme.ansi:
        faint = Style(dim=True)
        cursor = Style(color="default", reverse=True, dim=False)
        plain = {"rest": Style(bold=True), "box": Style()}
        return styles | plain | {"muted": faint, "rule": faint, "cursor": cursor}
    return styles | {
        "muted": ink("text-muted"),
        "rule": ink("border-blurred"),
        "cursor": ink("block-cursor-foreground")
        + Style(bgcolor=colour("block-cursor-background").rich_color, bold=True),
        "rest": Style(bgcolor=colour("panel").rich_color),  # the cursor of an unfocused list
        "box": Style(bgcolor=colour("surface").rich_color),  # where text can be typed
    }
