"""A preset for a script, from its description."""

from __future__ import annotations

import os
import re
import textwrap
from typing import Any

from ftsweep.conventions import parameters
from ftsweep.language.expressions.templates import literal
from ftsweep.language.preset import dump_preset, from_mapping
from ftsweep.language.values import write_value
from ftsweep.logs.terminal_text import printable
from ftsweep.script.description import Description, Option
from ftsweep.script.names import parameter_name
from ftsweep.script.program import Program
from ftsweep.sweep.names import legal
from ftsweep.sweep.trial import CHECKPOINT

TRIAL_DIR = "${{ trial.dir }}"
_LIGHTNING_CHECKPOINTS = "lightning_logs/version_*/checkpoints/*.ckpt"
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]\w{1,11}")


def recognised(description: Description, names: parameters.Names) -> Option | None:
    """The option for a setting, by the most telling of its names, in any section."""
    options = {
        parameters.plain_name(option.flag): option
        for option in description.offered()
        if option.kind != "config"
    }
    for name in names:
        inner = (option for key, option in options.items() if key.endswith(f".{name}"))
        if found := options.get(name) or next(inner, None):
            return found
    return None


def own_output(default: str | None) -> str:
    """The trial's folder, or where the script's default is a file, that file in it."""
    name = os.path.basename(default or "")
    is_file = _FILE_SUFFIX.fullmatch(os.path.splitext(name)[1])
    return f"{TRIAL_DIR}/{literal(name)}" if is_file else TRIAL_DIR


def add_script(data: dict[str, Any], description: Description) -> list[str]:
    """Wire a preset that runs the script to its options. Returns notes for the user."""
    run, offered = data["run"], description.offered()
    run["check"] = True
    flags = [option.flag for option in offered]
    is_dashed = all(flag.startswith("--") and "_" not in flag for flag in flags)
    if is_dashed and any("-" in flag[2:] for flag in flags) and not data.get("params"):
        run["flags"] = "dashed"
    style, rename = run.get("flags", "space"), run.setdefault("rename", {})
    params = data.setdefault("params", {})

    def name_of(option: Option) -> str:
        return parameter_name(option.flags, style, rename)

    def with_value(names: parameters.Names) -> Option | None:
        option = recognised(description, names)
        return option if option and option.kind in ("text", "other") else None

    rename |= {option.name: option.flag for option in offered if option.flag[:2] != "--"}
    for ours, names in (("model", parameters.MODEL), ("dataset", parameters.DATASET)):
        is_free = ours not in map(name_of, (o for o in offered if o.kind != "config"))
        if is_free and (option := with_value(names)):
            rename[ours] = name_of(option)
    switches = [name_of(option) for option in offered if option.kind == "switch"]
    run["switches"] = list(dict.fromkeys([*run.get("switches", ()), *switches]))

    notes = []
    if output := with_value(parameters.OUTPUT_FLAGS):
        params[name_of(output)] = own_output(params.get(name_of(output)) or output.default)
    else:
        notes.append(
            "No option for an output folder was recognised. If the script has one, set it to "
            f"{TRIAL_DIR}, or its trials will overwrite each other."
        )
    if output and (resume := recognised(description, parameters.RESUME)):
        is_yes_or_no = resume.kind in ("switch", "boolean")
        run["resume"] = {name_of(resume): True if is_yes_or_no else CHECKPOINT}
        if description.library == "LightningCLI":
            run["checkpoints"] = _LIGHTNING_CHECKPOINTS
        elif description.library not in ("HfArgumentParser", "TrlParser"):
            notes.append("A retry resumes from checkpoint-*. For other names, set run.checkpoints.")
    for holder, key in ((run, "rename"), (run, "switches"), (data, "params")):
        if not holder[key]:
            del holder[key]
    return notes


def positionals(description: Description, given: int) -> list[str]:
    """The names of the required positional arguments after the first `given`."""
    wanted = [o.dest for o in description.options if o.required and not o.flags]
    return [name for name in wanted[given:] if name.isidentifier()]


def sweep_name(program: Program, description: Description | None) -> str:
    if program.kind == "module":
        return legal(program.target.rpartition(".")[2])
    stem = os.path.splitext(os.path.basename(program.target))[0]
    words = description.subcommand if description and program.kind == "command" else ()
    return legal("-".join((stem, *words)))


def summary(option: Option) -> str:
    """An option's help on one line, with its choices."""
    choices = f"One of: {', '.join(option.choices)}." if option.choices else ""
    help = " ".join(option.help.split())
    help += "." if help and choices and not help.endswith(".") else ""
    return printable(" ".join(filter(None, (help, choices))))


def listed_text(data: dict[str, Any], description: Description) -> str:
    """The preset as YAML, with each option that it does not set as a comment under `params`."""
    run, params = data["run"], data.get("params", {})
    text = dump_preset(from_mapping({key: data[key] for key in data if key != "params"}))
    lines = ["params:"]
    for option in description.offered():
        name = parameter_name(option.flags, run.get("flags", "space"), run.get("rename", {}))
        if name in params or name in run.get("resume", ()):
            continue
        start = f"  {write_value(name)}: null" if option.required else f"  # {name}:"
        default = "" if option.required else f" {option.default or 'null'}"
        about = f"{'Required. ' if option.required else ''}{summary(option)}"
        about = textwrap.shorten(about, 160, placeholder="…")
        lines.append(printable(start + default) + (f"  # {about}" if about else ""))
    required = 1 + sum(not line.startswith("  #") for line in lines[1:])
    own = [f"  {write_value(name)}: {write_value(value)}" for name, value in params.items()]
    lines[required:required] = own
    return text + "".join(f"{line}\n" for line in lines)
