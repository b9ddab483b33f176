"""A W&B sweep file, as the jobs and arguments that W&B's agent would run."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Callable
from typing import Any

from ftsweep.conventions.secrets import is_secret
from ftsweep.importers.builder import PresetBuilder, literal, number
from ftsweep.importers.shell.arguments import Parameter, bare_parameter, variable_parameter
from ftsweep.importers.shell.command import read_command
from ftsweep.importers.shell.script import read_script
from ftsweep.importers.wandb.space import Leaf, leaves

_READ = (
    *("method", "parameters", "program", "command", "name", "description", "project", "entity"),
    *("run_cap", "metric", "early_terminate", "apiVersion", "kind"),
)
_FLAGS = {"args": "equals", "args_no_boolean_flags": "equals", "args_no_equals": "space"}
_BARE = {"args_no_hyphens": "", "args_append_hydra": "+", "args_override_hydra": "++"}
_ARGUMENTS = (*_FLAGS, *_BARE, "args_json", "args_json_file")
_JSON_FILE = "${{ trial.dir }}/arguments.json"


def read_wandb(builder: PresetBuilder, sweep: dict[str, Any]) -> None:
    method = sweep.get("method")
    if method not in ("grid", "random", "bayes"):
        builder.fail(f"{method!r} cannot be imported", "Expected grid, random or bayes.", "method")
    space = list(leaves(builder, sweep.get("parameters"), method == "grid"))
    macro = _command(builder, sweep)
    axes = _ArgumentWriter(builder, macro).place(space)
    if method == "grid":
        _grid(builder, axes, sweep.get("run_cap"))
    else:
        _search(builder, axes, method, sweep.get("run_cap"))
    _metric(builder, builder.mapping(sweep.get("metric"), "metric"))
    if stopping := builder.mapping(sweep.get("early_terminate"), "early_terminate"):
        _hyperband(builder, stopping)
    if sweep.get("name"):
        builder.set_name(str(sweep["name"]))
    builder.put("description", literal(str(sweep.get("description") or "")))
    for key in ("project", "entity"):
        if sweep.get(key):
            builder.put_variable(f"WANDB_{key.upper()}", str(sweep[key]))
    builder.drop_others(sweep, _READ)
    builder.note(
        "The script must read its arguments. If it takes its values from wandb.config, every "
        "trial will train with its defaults."
    )


def _command(builder: PresetBuilder, sweep: dict[str, Any]) -> str:
    """Put the command into `builder`, and return the name of its arguments macro, if any."""
    items = sweep.get("command") or ["${env}", "${interpreter}", "${program}", "${args}"]
    items = [str(item) for item in builder.items(items, "command")]
    macros = [item for item in items if item.startswith("${") and item[2:-1] in _ARGUMENTS]
    for macro in macros[1:]:
        builder.drop(macro, f"the parameters are passed once, as {macros[0]}")
    if builder.options.command:
        if sweep.get("command") or sweep.get("program"):
            builder.drop("the file's program and command", "--command replaces them")
        words = read_script(builder, builder.options.command)
    else:
        words = [_word(builder, item, sweep.get("program")) for item in items if item not in macros]
        if macros and items[-1] not in macros:
            builder.note(f"The parameters come last, after what followed {macros[0]}.")
    read_command(builder, words, arguments=False)
    if not macros:
        builder.note(
            "The command has no ${args}, so it is given none. To pass them, set run.flags."
        )
    return macros[0][2:-1] if macros else ""


def _word(builder: PresetBuilder, item: str, program: Any) -> str:
    """One item of `command`, with its macros replaced."""

    def variable(found: re.Match[str]) -> str:
        value = builder.options.environ.get(found[1])
        if value is None or is_secret(found[1], value):
            why = "it is not set" if value is None else "it is a secret"
            builder.drop(found[0], f"{why}, so only its name is passed")
            return found[1]
        builder.note(f"{found[0]} became {value!r}, its value in this shell.")
        return value

    if item == "${program}" and not program:
        message = "the sweep names no program"
        builder.fail(message, "Say what to run with --command.", "program", code="needs_command")
    known = {"${env}": "/usr/bin/env", "${interpreter}": "python", "${program}": str(program)}
    if item not in known and re.fullmatch(r"\$\{\w+\}", item):
        names = ", ".join([*known, *(f"${{{name}}}" for name in _ARGUMENTS), "${envvar:NAME}"])
        builder.fail(f"{item} is not a W&B macro", f"Expected one of {names}.", "command")
    return known.get(item) or re.sub(r"\$\{envvar:([A-Z0-9_]*)\}", variable, item)


class _ArgumentWriter:
    """Makes parameters whose values reach the script in Python's spelling, as W&B's do."""

    def __init__(self, builder: PresetBuilder, macro: str) -> None:
        self.builder, self.macro = builder, macro
        self.axes: list[tuple[Parameter, Leaf]] = []

    def place(self, space: list[Leaf]) -> list[tuple[Parameter, Leaf]]:
        """Put the constants into the preset, and return the parameters that vary."""
        builder, macro = self.builder, self.macro
        builder.put("run", "flags", _FLAGS.get(macro, "bare" if macro in _BARE else "none"))
        if macro == "args_no_boolean_flags":
            builder.put("run", "switches", "all")
        if macro == "args_json":
            builder.command.append(self.template(space, 0, json.dumps))
        elif macro == "args_json_file":
            builder.put("vars", "json", self.template(space, 0, json.dumps))
            write = f"printf %s ${{{{ vars.json }}}} > {_JSON_FILE}"
            builder.put("run", "setup", f"{builder.get('run', 'setup') or ''}\n{write}".lstrip())
            builder.command.append(_JSON_FILE)
        else:
            for name, group in itertools.groupby(space, key=lambda leaf: leaf.path[0]):
                self.argument(_BARE.get(macro, "") + name, list(group))
        return self.axes

    def argument(self, name: str, group: list[Leaf]) -> None:
        """Pass one top-level parameter, whose leaves are `group`."""
        leaf = group[0]
        if len(leaf.path) > 1:
            text = self.template(group, 1, repr)
            self.builder.note(f"{name} is nested, so it is passed as one Python dict, as W&B does.")
        elif leaf.q and _needs_rounding(leaf):
            text = self.inner(leaf, str)
        elif self.macro in _BARE and leaf.values:
            self.add(
                bare_parameter(self.builder, name, [str(value) for value in leaf.values]), leaf
            )
            return
        else:
            self.add(Parameter(name, [_typed(value, str) for value in leaf.values]), leaf)
            return
        if self.macro in _BARE:
            self.builder.command.append(f"{name}={text}")
        else:
            self.builder.put("params", name, text)

    def template(self, group: list[Leaf], depth: int, spell: Callable[[Any], str]) -> str:
        """A Python or JSON mapping's text, with an expression for each value that varies."""
        entries = []
        for name, members in itertools.groupby(group, key=lambda leaf: leaf.path[depth]):
            below = list(members)
            nested = len(below[0].path) > depth + 1
            text = self.template(below, depth + 1, spell) if nested else self.inner(below[0], spell)
            entries.append(f"{literal(spell(name))}: {text}")
        return "{" + ", ".join(entries) + "}"

    def inner(self, leaf: Leaf, spell: Callable[[Any], str]) -> str:
        """A leaf inside a longer text: its value if that is fixed, or else an expression."""
        if leaf.fixed:
            return str(literal(spell(leaf.values[0])))
        parameter = variable_parameter(
            self.builder, leaf.name, [_typed(value, spell) for value in leaf.values]
        )
        self.add(parameter, leaf)
        if leaf.q and _needs_rounding(leaf):
            return f"${{{{ round({parameter.key} / {leaf.q}) * {leaf.q} }}}}"
        return f"${{{{ {parameter.key} }}}}"

    def add(self, parameter: Parameter, leaf: Leaf) -> None:
        if leaf.fixed:
            parameter.put_fixed(self.builder)
        else:
            self.axes.append((parameter, leaf))


def _typed(value: Any, spell: Callable[[Any], str]) -> Any:
    """A value that a preset passes as `spell` would write it."""
    return value if isinstance(value, bool) and spell is str else literal(number(spell(value)))


def _needs_rounding(leaf: Leaf) -> bool:
    """Whether an expression must round to `q`. A dimension's `step` serves only a linear range."""
    return "log" in leaf.range


def _grid(builder: PresetBuilder, axes: list[tuple[Parameter, Leaf]], run_cap: Any) -> None:
    size = math.prod(len(parameter.values) for parameter, _ in axes)
    cap = (
        size
        if run_cap is None and builder.options.trials is None
        else builder.trial_count(run_cap, "run_cap")
    )
    if cap >= size:
        for parameter, _ in axes:
            builder.put("grid", parameter.key, parameter.values)
        return
    if cap * len(axes) > 100_000:
        builder.fail(f"{cap:,} combinations are too many to list", "Remove or lower it.", "run_cap")
    first = list(
        itertools.islice(itertools.product(*(parameter.values for parameter, _ in axes)), cap)
    )
    builder.put(
        "zip",
        [
            {
                parameter.key: [values[at] for values in first]
                for at, (parameter, _) in enumerate(axes)
            }
        ],
    )
    builder.note(f"The cap keeps the first {cap} of {size} combinations, which `zip` lists.")


def _search(
    builder: PresetBuilder, axes: list[tuple[Parameter, Leaf]], method: str, run_cap: Any
) -> None:
    if not axes:
        builder.note(f"Every parameter is constant, so the {method} search is one trial.")
        return
    if method == "bayes":
        builder.note("bayes became tpe: Optuna's TPE sampler, not W&B's Gaussian process.")
    builder.put("search", "method", "tpe" if method == "bayes" else "random")
    builder.put("search", "trials", builder.trial_count(run_cap, "run_cap"))
    builder.put("search", "seed", 0)
    for parameter, leaf in axes:
        dimension = dict(leaf.range) or {"values": parameter.values}
        if leaf.weights:
            dimension["weights"] = leaf.weights
        if leaf.q and not _needs_rounding(leaf):
            low, high = (round(round(dimension[x] / leaf.q) * leaf.q, 12) for x in ("min", "max"))
            dimension = (
                {"min": low, "max": high, "step": leaf.q} if low < high else {"values": [low]}
            )
            builder.note(f"{leaf.name}: every step from {low} to {high} is equally likely.")
        builder.put("search", "space", parameter.key, dimension)


def _metric(builder: PresetBuilder, metric: dict[str, Any]) -> None:
    if not metric:
        return
    goal = str(metric.get("goal", "minimize"))
    if not metric.get("name") or goal not in ("minimize", "maximize"):
        builder.fail("needs a `name`, and a `goal` of minimize or maximize", "", "metric")
    builder.put("metric", {"name": literal(str(metric["name"])), "goal": goal[:3]})
    builder.drop_others(metric, ("name", "goal"), "metric")
    builder.note(
        f"{metric['name']} is read from the run's file. Leave WANDB_DIR and wandb.init's dir "
        "unset, so that it lands in the trial's folder."
    )


def _hyperband(builder: PresetBuilder, stopping: dict[str, Any]) -> None:
    eta, first, last, s = (stopping.get(x) for x in ("eta", "min_iter", "max_iter", "s"))
    eta = 3 if eta is None else eta
    numbers = all(isinstance(x, int | float | None) for x in (eta, first, last, s))
    if stopping.get("type") != "hyperband":
        builder.drop("early_terminate", "only hyperband is read, so every trial runs to its end")
        return
    if not numbers or eta <= 1 or not (first or (last and s)):
        remedy = "Give `min_iter`, or `max_iter` and `s`, and an `eta` above 1."
        builder.fail("is not a hyperband that W&B accepts", remedy, "early_terminate")
    steps = max(1, int(first or stopping["max_iter"] / eta ** stopping["s"] + 1e-9))
    builder.put("policy", "stop", "asha", {"min_steps": steps, "eta": eta})
    builder.drop_others(stopping, ("type", "eta", "min_iter", "max_iter", "s"), "early_terminate")
    builder.note(
        f"hyperband became successive halving (policy.stop.asha) from step {steps} on, with no "
        "last rung. W&B counts logged values, so multiply min_steps by the steps between them."
    )
