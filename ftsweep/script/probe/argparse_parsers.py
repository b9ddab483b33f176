"""Reading argparse's parsers, and those built on it: Hugging Face's, TRL's and jsonargparse's."""

from __future__ import annotations

import argparse
import contextlib
import enum
import importlib
import re
import typing
from collections.abc import Iterator
from typing import Any, NoReturn

from .questions import Parser, Reply, Words, spelt

_TYPES = {int: "integer", float: "number", str: "text", bool: "boolean", None: "text"}
_ENDS_AT_ONCE = re.compile("Help|Version|PrintConfig|Completion")  # in the names of actions
# `trl` hands what its parser leaves over to one of these.
_TRL_LAUNCHERS = {
    "torch.distributed.run": "get_args_parser",
    "accelerate.commands.launch": "launch_command_parser",
}


class Refused(BaseException):
    """In place of a parser's exit. No `except Exception` of a library's catches it."""


def _refuse(message: str, *_: Any) -> NoReturn:
    raise Refused(message)


def _true_unless_empty(text: str) -> bool:
    """In place of `type=bool`, which would take `False` for true and say nothing."""
    if text.lower() in ("false", "0", "no"):
        raise argparse.ArgumentTypeError(f"its type=bool reads {text} as true. Only '' is false.")
    return bool(text)


def library_of(parser: argparse.ArgumentParser) -> str:
    names = {each.__name__ for each in type(parser).__mro__}
    return next((name for name in ("TrlParser", "HfArgumentParser") if name in names), "argparse")


def trl_launcher_flags() -> list[str]:
    flags = ["--accelerate_config"]
    for module, function in _TRL_LAUNCHERS.items():
        with contextlib.suppress(ImportError, AttributeError):
            flags += getattr(importlib.import_module(module), function)()._option_string_actions
    return flags


class Argparse(Parser):
    def __init__(self, root: argparse.ArgumentParser, words: Words, preferred: Words = ()) -> None:
        super().__init__()
        self.library = library_of(root)
        self.chain = [root]
        self.frozen: list[dict[str, Any]] = []
        rest = list(words)
        while choices := _subparsers(self.chain[-1]):
            if not (name := self.choose(list(choices), rest, preferred)):
                break
            self.chain.append(choices[name])
        self.abbreviates = self.chain[-1].allow_abbrev

    def freeze(self) -> None:
        """Keep the options as they are now: the script may add more to the same parser."""
        self.frozen = self.options()

    def options(self) -> list[dict[str, Any]]:
        found = []
        for parser in self.chain:
            for action in parser._actions:
                if isinstance(action, argparse._SubParsersAction):
                    continue
                option = self._option(parser, action)
                if parser is not self.chain[-1] or _ENDS_AT_ONCE.search(type(action).__name__):
                    option.update(hidden=True, required=False)
                found += _both_ways(option, action)
        return found

    def _option(self, parser: argparse.ArgumentParser, action: argparse.Action) -> dict[str, Any]:
        kind = next((name for type, name in _TYPES.items() if action.type is type), "other")
        if getattr(action.type, "__name__", "") in ("string_to_bool", "str2bool"):
            kind = "boolean"
        default = None if action.default is argparse.SUPPRESS else action.default
        if isinstance(action, argparse._StoreFalseAction):
            default = False  # of the switch, and not of the setting that it turns off
        choices: Any = action.choices or ()
        listed = [spelt(c) for c in choices] if hasattr(choices, "__len__") else []
        help = "" if action.help is argparse.SUPPRESS else action.help or ""
        return {
            "flags": list(action.option_strings),
            "dest": action.dest,
            "kind": "switch" if action.nargs == 0 else kind,
            "least": _least(action.nargs),
            "many": action.nargs not in (None, "?", 0, 1),
            "required": action.required and _least(action.nargs) + len(action.option_strings) > 0,
            "default": spelt(default),
            "choices": listed if len(listed) <= 500 and None not in listed else [],
            "help": help.replace("%(default)s", str(default)).replace("%%", "%"),
        }

    def parse(self, words: Words, whole: bool) -> Reply:
        with self.tamed(whole):
            try:
                return self._parse(list(words), whole)
            except (Refused, argparse.ArgumentError) as error:
                return Reply(str(error))

    def _parse(self, words: list[str], whole: bool) -> Reply:
        unknown = []
        if self.library == "TrlParser" and "--config" in words[:-1]:
            at = words.index("--config")
            unknown = self._unknown_keys(words[at + 1])
            del words[at : at + 2]
        return Reply("", [*unknown, *self.chain[0].parse_known_args(words)[1]])

    def _unknown_keys(self, config: str) -> list[str]:
        """The keys of TRL's config file that are no options, as the flags that it makes of them."""
        with open(config, encoding="utf-8") as file:
            keys = importlib.import_module("yaml").safe_load(file)
        known = {"env", *(action.dest for action in self.chain[-1]._actions)}
        return [f"--{key}" for key in keys if key not in known]

    @contextlib.contextmanager
    def tamed(self, whole: bool) -> Iterator[None]:
        """Errors are raised, no type opens a file, and unless `whole` nothing is required."""
        changes: list[tuple[Any, str, Any]] = []
        for parser in self.chain:
            changes.append((parser, "error", _refuse))
            files = (a for a in parser._actions if type(a.type).__name__ == "FileType")
            changes += [(action, "type", str) for action in files]
            changes += [(a, "type", _true_unless_empty) for a in parser._actions if a.type is bool]
            if not whole:
                parts = (*parser._actions, *parser._mutually_exclusive_groups)
                changes += [(part, "required", False) for part in parts]
        before = [(holder, name, getattr(holder, name)) for holder, name, _ in changes]
        try:
            for change in changes:
                setattr(*change)
            yield
        finally:
            for change in reversed(before):
                setattr(*change)


class Jsonargparse(Argparse):
    """Its options can have options of their own, such as `--model.init_args.width`."""

    _MISSING = re.compile(
        r'is required|are required|required (key|arg)|expected "\w+" to be one', re.I
    )

    def __init__(self, root: argparse.ArgumentParser, words: Words, preferred: Words = ()) -> None:
        super().__init__(root, words, preferred)
        is_lightning = type(root).__name__ == "LightningArgumentParser"
        self.library = "LightningCLI" if is_lightning else "jsonargparse"

    def _option(self, parser: argparse.ArgumentParser, action: argparse.Action) -> dict[str, Any]:
        option = super()._option(parser, action)
        if hasattr(action, "_typehint"):
            option.update(_from_hint(action._typehint))
        elif "Config" in type(action).__name__:
            option["kind"] = "config"
        also_required = vars(parser).get("required_args") or vars(parser).get(
            "_extra_required_keys"
        )
        option["required"] = option["required"] or action.dest in (also_required or ())
        return option

    def _parse(self, words: list[str], whole: bool) -> Reply:
        try:
            self.chain[0].parse_args(words)
        except Refused as refusal:
            error = str(refusal)
            if unknown := re.match(r"unrecognized arguments: (.*)", error, re.I):
                return Reply("", unknown[1].split(" "))
            # What is missing is looked for last, so all that was given has been taken.
            return Reply(error if whole or not self._MISSING.search(error) else "")
        return Reply()


def _from_hint(hint: Any) -> dict[str, Any]:
    members = [each for each in typing.get_args(hint) if each is not type(None)]
    if typing.get_origin(hint) is typing.Literal:
        return {"kind": "text", "choices": [spelt(each) or "null" for each in members]}
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return {"kind": "text", "choices": list(hint.__members__)}
    if len(members) == 1 and len(typing.get_args(hint)) == 2:  # optional
        return _from_hint(members[0])
    return {"kind": next((name for each, name in _TYPES.items() if hint is each), "other")}


def _subparsers(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    actions = (a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    return next((dict(action._name_parser_map) for action in actions), {})


def _least(nargs: int | str | None) -> int:
    """The fewest values that an option takes."""
    return nargs if isinstance(nargs, int) else int(nargs in (None, "+"))


def _both_ways(option: dict[str, Any], action: argparse.Action) -> list[dict[str, Any]]:
    """`--x` and `--no-x` are one action, but two switches."""
    if type(action).__name__ not in ("BooleanOptionalAction", "ActionYesNo") or action.nargs:
        return [option]
    flags = option["flags"]
    off = [flag for flag in flags if flag[:4] == "--no" and f"--{flag[5:]}" in flags]
    on = {**option, "flags": [flag for flag in flags if flag not in off]}
    return [on, {**option, "flags": off, "required": False, "default": "false"}] if off else [on]
