"""Hydra's sweeper parameters and multirun command lines, with the submitit launcher."""

from __future__ import annotations

import re
from typing import Any

from ftsweep.importers.builder import PresetBuilder, axis_key, literal
from ftsweep.importers.hydra.grammar import (
    Choice,
    Interval,
    Range,
    Sweep,
    parse_override,
    spell_override,
)
from ftsweep.importers.hydra.submitit import read_launcher
from ftsweep.importers.shell.arguments import PAIR, Parameter, bare_row
from ftsweep.importers.shell.command import read_command, split_command
from ftsweep.importers.shell.script import read_script

_MULTIRUN = re.compile(r"-m|--multirun|\+*hydra\.mode=(?i:multirun)")
_OWN = re.compile(r"\+*hydra(?:\.(?:mode|sweeper|launcher|sweep)\b|/sweeper$|/launcher$)")


def is_multirun(words: list[str]) -> bool:
    """`-m` may mean anything to another program, so it counts only among overrides."""
    arguments = split_command(words)[1]
    for word, after in zip(arguments, [*arguments[1:], "-"], strict=False):
        if _MULTIRUN.fullmatch(word) and (word != "-m" or after[:1] in "-~" or "=" in after):
            return word != "-m" or any(map(PAIR.fullmatch, arguments))
    return False


def read_hydra_file(draft: PresetBuilder, config: dict[str, Any]) -> None:
    if not draft.given.command:
        remedy = "Give it with --command, as in --command 'python train.py'."
        draft.fail("a Hydra file does not name its entry point", remedy, code="needs_command")
    hydra = draft.mapping(config.get("hydra"), "hydra")
    defaults = draft.items(config["defaults"], "defaults") if config.get("defaults") else []
    for entry in defaults:
        for key, choice in entry.items() if isinstance(entry, dict) else ():
            if plugin := re.fullmatch(r"(?:override )?/?hydra/(sweeper|launcher)", str(key)):
                hydra[f"/{plugin[1]}"] = choice
    if metric := config.get("optimized_metric"):
        draft.put("metric", "name", literal(str(metric)))
    others = [key for key in config if key not in ("hydra", "optimized_metric", "defaults")]
    others += ["defaults"] * (len(defaults) > len(hydra.keys() & {"/sweeper", "/launcher"}))
    others += [f"hydra.{key}" for key in hydra if not _OWN.match(f"hydra.{key.lstrip('/')}")]
    if others:
        draft.note(f"Not copied, so the command must load this file for them: {', '.join(others)}.")
    read_multirun(draft, read_script(draft, draft.given.command), hydra)


def read_multirun(draft: PresetBuilder, words: list[str], hydra: dict[str, Any]) -> None:
    """`hydra` is the file's section. A plug-in's name is under `/sweeper` or `/launcher`."""
    sweeper = hydra["sweeper"] = draft.mapping(hydra.get("sweeper"), "hydra.sweeper")
    overrides = {
        key: value if isinstance(value, str) else spell_override(value)
        for key, value in draft.mapping(sweeper.pop("params", None), "hydra.sweeper.params").items()
    }
    kept, arguments = split_command(words)
    for word in arguments:
        found = PAIR.fullmatch(word)
        if _MULTIRUN.fullmatch(word):
            continue
        if not found:
            kept.append(word)
        elif _OWN.match(found[1]):
            _set(hydra, found[1].lstrip("+"), _parsed(draft, found[1], found[2]))
        else:
            overrides[found[1]] = found[2]
    read_command(draft, kept, arguments=False)
    draft.put("run", "flags", "bare")

    searching = _sweeper(draft, sweeper, str(hydra.get("/sweeper") or ""))
    for key, text in overrides.items():
        _override(draft, key, text, searching)
    if searching and not draft.get("search", "space"):
        draft.fail("the search has nothing to vary", "", "hydra.sweeper.params")
    if "hydra.run.dir" not in overrides:
        draft.put("params", "hydra.run.dir", "${{ trial.dir }}")
    # A config that sets MULTIRUN would send each trial through Hydra's launcher again.
    draft.put("params", "hydra.mode", "RUN")
    draft.note("Each trial is a single run (hydra.mode), in its own folder (hydra.run.dir).")
    draft.drop_others(draft.mapping(hydra.get("sweep"), "hydra.sweep"), (), "hydra.sweep")
    launcher = draft.mapping(hydra.get("launcher"), "hydra.launcher")
    read_launcher(draft, str(hydra.get("/launcher") or ""), launcher)


def _set(hydra: dict[str, Any], key: str, value: Any) -> None:
    *sections, last = key.removeprefix("hydra").removeprefix(".").split(".")
    for section in sections:
        if not isinstance(hydra.get(section), dict):
            hydra[section] = {}
        hydra = hydra[section]
    hydra[last] = value


def _parsed(draft: PresetBuilder, key: str, text: str) -> Any:
    try:
        value = parse_override(text)
    except (ValueError, RecursionError) as error:
        draft.fail(f"{text}: {error}", "List the values, quoting any that hold = , or ( ).", key)
    if isinstance(value, Sweep) and re.match(r"\+*hydra[./]", key):
        draft.fail("Hydra cannot sweep its own settings", "Give it one value.", key)
    return value


def _sweeper(draft: PresetBuilder, sweeper: dict[str, Any], name: str) -> bool:
    """Return whether it is a search rather than a grid."""
    name = str(sweeper.get("_target_") or name or "optuna" * ("n_trials" in sweeper)).lower()
    if not name or "basic" in name:
        draft.drop_others(sweeper, ("_target_",), "hydra.sweeper")
        return False
    sampler = draft.mapping(sweeper.get("sampler"), "hydra.sweeper.sampler")
    kind = str(sampler.get("_target_", "TPESampler")).rpartition(".")[2]
    optuna = "optuna" in name
    if not optuna or kind not in ("TPESampler", "RandomSampler"):
        draft.note(f"{kind if optuna else name} became tpe, Optuna's TPE sampler.")
    count = sweeper.get("n_trials", 20 if optuna else None)
    draft.put("search", "method", "random" if kind == "RandomSampler" else "tpe")
    draft.put("search", "trials", draft.trials(count, "hydra.sweeper.n_trials"))
    draft.put("search", "seed", sampler.get("seed") or 0)
    if kind == "TPESampler" and sampler.get("n_startup_trials"):
        draft.put("search", "startup", sampler["n_startup_trials"])
    direction = str(sweeper.get("direction", "minimize")).lower()
    if direction not in ("minimize", "maximize"):
        draft.fail("a search has one objective", "Give minimize or maximize.", "direction")
    draft.put("metric", "goal", direction[:3])
    if isinstance(jobs := sweeper.get("n_jobs"), int) and jobs > 0:
        draft.put("policy", "max_parallel", jobs)
    read = ("_target_", "sampler", "n_trials", "direction", "n_jobs")
    draft.drop_others(sweeper, read, "hydra.sweeper")
    draft.drop_others(sampler, ("_target_", "seed", "n_startup_trials"), "hydra.sweeper.sampler")
    draft.note(
        "The search follows a metric in each trial's output, not the value that the script "
        "returns. Print it, and name it in metric.name."
    )
    return True


def _override(draft: PresetBuilder, key: str, text: str, searching: bool) -> None:
    sweep = _parsed(draft, key, text)
    if not isinstance(sweep, Sweep):
        bare_row(draft, key, [text], hydra=True).fix(draft)
    elif isinstance(sweep, Interval):
        if not searching:
            remedy = "List the values, or choose `hydra/sweeper: optuna`."
            draft.fail("a grid cannot list an interval", remedy, key)
        span = {"min": sweep.low, "max": sweep.high}
        flags = {"log": sweep.log, "integer": isinstance(sweep.low, int)}
        draft.put("search", "space", axis_key(key), span | {x: True for x in flags if flags[x]})
    elif isinstance(sweep, Range) and searching and 0 < sweep.step <= sweep.stop - sweep.start:
        span = {"min": sweep.start, "max": sweep.stop, "step": sweep.step}  # Optuna includes stop
        draft.put("search", "space", axis_key(key), span)
    else:
        row = _choices(draft, key, text, sweep)
        if searching:
            draft.put("search", "space", row.key, {"values": row.values})
        else:
            draft.put("grid", row.key, row.values)


def _choices(draft: PresetBuilder, key: str, text: str, sweep: Choice | Range) -> Parameter:
    try:
        items = sweep.items if isinstance(sweep, Choice) else sweep.items()
    except (ValueError, ArithmeticError) as error:
        draft.fail(f"{text}: {error}", "", key)
    if not items:
        draft.fail(f"{text} has no values, so Hydra would run nothing", "", key)
    texts = list(dict.fromkeys(map(spell_override, items)))
    if len(texts) < len(items):
        draft.note(f"{key} repeats a value. Hydra would run it again; here it is one trial.")
    if "shuffle(" in text:
        draft.drop(f"shuffle() in {key}", "trials run in written order")
    return bare_row(draft, key, texts, hydra=True)
