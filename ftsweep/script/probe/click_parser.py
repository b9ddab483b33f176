"""Reading a click command. Its function is never called, and neither is its group's."""

from __future__ import annotations

import sys
from typing import Any

from .questions import Parser, Reply, Words, spelt

_TYPES = {
    "integer": "integer",
    "integer range": "integer",
    "float": "number",
    "float range": "number",
    "boolean": "boolean",
    "text": "text",
    "choice": "text",
    "path": "text",
    "file": "text",
    "directory": "text",
}


class Click(Parser):
    library = "click"

    def __init__(self, root: Any, words: Words, preferred: Words = ()) -> None:
        super().__init__()
        self._click = click = sys.modules["click"]
        self._chain = [root]
        rest = list(words)
        while hasattr(group := self._chain[-1], "list_commands"):
            context = click.Context(group)
            if not (name := self.choose(group.list_commands(context), rest, preferred)):
                break
            self._chain.append(group.get_command(context, name))
        leaf = self._chain[-1]
        self.takes_leftovers = bool(leaf.context_settings.get("ignore_unknown_options"))
        for command in self._chain:
            command.no_args_is_help = False
            for parameter in command.params:
                if isinstance(parameter.type, click.File):  # which would be opened
                    parameter.type = click.STRING
                if getattr(parameter, "prompt", None):  # and a job has nobody to ask
                    parameter.prompt, parameter.required = None, spelt(parameter.default) is None

    def options(self) -> list[dict[str, Any]]:
        found = []
        for command in self._chain:
            hidden = command is not self._chain[-1]
            for parameter in command.params:
                is_switch = getattr(parameter, "is_flag", False) or getattr(parameter, "count", 0)
                is_optional = is_switch or getattr(parameter, "_flag_needs_value", False)
                choices = [spelt(choice) for choice in getattr(parameter.type, "choices", ())]
                option = {
                    "flags": [flag for flag in parameter.opts if flag.startswith("-")],
                    "dest": parameter.name or "",
                    "kind": "switch" if is_switch else _TYPES.get(parameter.type.name, "other"),
                    "least": 0 if is_optional else max(parameter.nargs, 0),
                    "many": parameter.nargs != 1,
                    "required": parameter.required and not hidden and not parameter.envvar,
                    "default": spelt(parameter.default),
                    "choices": [] if None in choices else choices,
                    "help": getattr(parameter, "help", None) or "",
                    "hidden": hidden or not parameter.expose_value,
                }
                found.append(option)
                if off := parameter.secondary_opts:
                    found.append({**option, "flags": off, "required": False, "default": "false"})
        return found

    def parse(self, words: Words, whole: bool) -> Reply:
        click, context, rest = self._click, None, list(words)
        try:
            for command in self._chain:
                context = command.make_context(command.name, rest, parent=context)
                rest = list(context.args)
                if hasattr(command, "list_commands"):
                    named = vars(context).get(
                        "_protected_args", vars(context).get("protected_args")
                    )
                    if not named:
                        lacks = whole and not command.invoke_without_command
                        return Reply("a subcommand is required" if lacks else "")
                    rest = command.resolve_command(context, [*named, *rest])[2]
        except click.NoSuchOption as error:
            return Reply("", [error.option_name])
        except click.MissingParameter as error:  # looked for after all that was given
            return Reply(f"a required option is missing. {error.format_message()}" if whole else "")
        except click.ClickException as error:
            return Reply(error.format_message())
        return Reply("", rest)
