"""Likely mistakes in what trials run: things that they share, and files that are not there."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ftsweep.errors import Place, Problem, closest
from ftsweep.expansion.cells import Cell, Positions, constant, derive, linked
from ftsweep.expansion.config_patch import Config
from ftsweep.expansion.key_values import ABSENT
from ftsweep.expansion.launchers import LAUNCHER, SHELL, option_names
from ftsweep.expansion.trial_builder import CONFIG_NAME, TrialBuilder
from ftsweep.expansion.trial_names import Register
from ftsweep.expansion.trial_parts import Style
from ftsweep.language import files, keys
from ftsweep.language.expressions.symbolic import Symbolic, known, per_trial
from ftsweep.language.values import spell
from ftsweep.sweep.trial import Point

_SHARED = (
    (
        r"(.*\.)?((output|out|save|checkpoint|ckpt|default_root)_(dir|folder)|dump_folder)"
        r"|hydra\.run\.dir",
        *("shared-output", "output folder, and overwrite each other", "dir"),
    ),
    (r"(.*\.)?(run_name|wandb_name)|wandb\.name", "shared-run-name", "run name", "name"),
    (r"(.*\.)?wandb_run_id|wandb\.id", "shared-wandb-id", "W&B run, and mix their curves", "id"),
)
_PORT = re.compile(r"(.*\.)?(master_port|main_process_port|rdzv_endpoint)")
_CONFIG = re.compile(r"(.*\.)?(deepspeed|.*config(_file|_path)?)")
_DATA = re.compile(r"(.*[._])?(dataset|data|(train|validation|eval|test)_file)(_\w+|s)?")
_DATA_FILE = re.compile(r"(\.{0,2}|~)/[^*?]*|[^*?:]*\.(jsonl?|csv|tsv|txt|parquet)")
_MOST_SAMPLED = 2000
_MOST_CHECKED = 200  # paths for one key


class Named(Struct, frozen=True):
    """A value that the trainer gets under a name, wherever the preset puts it."""

    name: str  # in lower case, with underscores
    key: str  # what would replace it
    cell: Cell[Any]
    place: Place


def find_hazards(assembler: TrialBuilder, trials: int) -> Iterator[Problem]:
    traits = assembler.model.traits
    for named in _named(assembler):
        yield from _shared(assembler, named, trials)
        if traits.shares_ports:
            yield from _fixed_port(assembler, named)
        if traits.shares_files:
            yield from _missing_input(assembler, named)
    yield from _configs(assembler)
    yield from _gpus(assembler)
    yield from _shell_string(assembler)
    if traits.shares_files:
        yield from _missing_script(assembler)
    if traits.shares_ports:
        yield from _default_port(assembler, trials)


def _normal(name: str) -> str:
    return name.lstrip("+-").replace("-", "_").lower()


def _named(assembler: TrialBuilder) -> Iterator[Named]:
    model, first = assembler.model, next(assembler.combinations())
    style, command = assembler.parts.style.at(first), assembler.command.at(first)
    seen = set()
    for key in (*model.below("params"), *model.below("env")):
        name = key.partition(".")[2]
        name = _normal(style.flag(name).name if key.startswith("params.") else name)
        seen.add(name if style.flags != "none" or style.config else "")
        yield Named(name, keys.short(key), model.cells[key], next(model.definitions(key)).place)
    for key in ("run.launcher_args", "run.command"):
        base = constant(command.words if key == "run.command" else ())
        flags = derive([model.cells.get(key, base)], _flags)
        for name in flags.at(first).keys() - (seen if key == "run.command" else set()):
            cell = derive([flags], lambda found, name=name: found.get(name))
            yield Named(name, name, cell, model.place(key, first))
            seen.add(name)
    for name, value in keys.flatten(style.config.data) if style.config else ():
        if _normal(name) not in seen:
            yield Named(_normal(name), name, constant(value), model.place("run.config", first))


def _flags(words: Any) -> dict[str, Any]:
    words = words if isinstance(words, tuple) else ()
    found = {}
    for word, after in itertools.zip_longest(words, words[1:]):
        name, equals, value = known(word).partition("=")
        if equals:
            found[_normal(name)] = word if _is_unknown(word) else value
        elif name.startswith("--"):
            found[_normal(name)] = after
    return found


def _is_unknown(value: Any) -> bool:
    return per_trial(value) or (type(value) is Symbolic and value.late)


def _text(value: Any) -> str | None:
    """None for a value that is absent, or that each trial or attempt decides."""
    return None if value is None or value is ABSENT or _is_unknown(value) else spell(known(value))


def _sample(assembler: TrialBuilder, axes: frozenset[int] | None = None) -> Iterator[Positions]:
    """Every combination of a small sweep. Of a large one, the first and one for each value."""
    yield from itertools.islice(assembler.combinations(axes), _MOST_SAMPLED)
    for number in range(len(assembler.model.axes)) if axes is None else sorted(axes):
        yield from itertools.islice(assembler.combinations([number]), _MOST_SAMPLED)


def _texts(assembler: TrialBuilder, cell: Cell[Any]) -> list[str]:
    axes = linked(cell.axes, [skip.axes for skip in assembler.model.skips])
    found = dict.fromkeys(_text(cell.at(positions)) for positions in _sample(assembler, axes))
    return [text for text in found if text is not None]


def _shared(assembler: TrialBuilder, named: Named, trials: int) -> Iterator[Problem]:
    for pattern, code, what, fact in _SHARED:
        if not re.fullmatch(pattern, named.name) or trials < 2:
            continue
        if fact == "dir" and not assembler.model.traits.shares_files:
            continue
        texts = (
            _repeated(assembler, named.cell) if named.cell.axes else _texts(assembler, named.cell)
        )
        # The trainer may fill in an interpolation such as ${now:%H-%M} differently for each.
        if shared := next((text for text in texts if "${" not in text), None):
            yield named.place.problem(
                f"trials share one {what} ({named.key} is {shared})",
                f"Set {named.key} to ${{{{ trial.{fact} }}}}.",
                code,
            )


def _repeated(assembler: TrialBuilder, cell: Cell[Any]) -> Iterator[str]:
    owners: dict[str, Positions] = {}
    for positions in _sample(assembler):
        if (text := _text(cell.at(positions))) is not None:
            owner = owners.setdefault(text, positions)
            if (
                owner != positions
                and assembler.identify(owner).id != assembler.identify(positions).id
            ):
                yield text


def _fixed_port(assembler: TrialBuilder, named: Named) -> Iterator[Problem]:
    if _PORT.fullmatch(named.name):
        for text in _texts(assembler, named.cell)[:1]:
            if re.fullmatch(r"(.*:)?[1-9]\d*", text):
                yield named.place.problem(
                    f"{named.key} is fixed at {text}, so two jobs on one host collide",
                    "Write ${{ attempt.port }} for the port, or leave it to run.launcher.",
                    "fixed-port",
                )


def _first_argv(assembler: TrialBuilder) -> tuple[str, ...]:
    found = assembler.identify(next(assembler.combinations()))
    return assembler.build(found, Register({}), Point()).argv


def _default_port(assembler: TrialBuilder, trials: int) -> Iterator[Problem]:
    argv, first = _first_argv(assembler), next(assembler.combinations())
    before = itertools.takewhile(lambda word: not word.endswith(".py") and word[:2] != "--", argv)
    launcher = next(filter(LAUNCHER.fullmatch, before), None)
    chosen = option_names(argv) & {
        "standalone",
        "master_port",
        "main_process_port",
        "rdzv_endpoint",
    }
    if launcher and trials > 1 and not chosen and "env.MASTER_PORT" not in assembler.model.keys:
        yield assembler.model.place("run.command", first).problem(
            f"{launcher} is given no port, so two jobs on one host can collide",
            "Name it in run.launcher, or give it ${{ attempt.port }} as its port.",
            "fixed-port",
        )


def _shell_string(assembler: TrialBuilder) -> Iterator[Problem]:
    """What follows `bash -c TEXT` reaches the text only as $0 and $@."""
    argv = _first_argv(assembler)
    for shell, option, text, after in zip(argv, argv[1:], argv[2:], argv[3:], strict=False):
        if SHELL.fullmatch(f"{shell} {option}"):
            if re.match(r"-+\w|.*=", after) or not re.search(r"\$\{?[@*\d]", text):
                first = next(assembler.combinations())
                yield assembler.model.place("run.command", first).problem(
                    f"the parameters come after the text of `{shell} {option}`, which ignores them",
                    "Give the command itself, and put the lines before it in run.setup.",
                    "lost-parameters",
                )
            return


def _missing(assembler: TrialBuilder, cell: Cell[Any], shape: str) -> Iterator[str]:
    """The first of a cell's values that is a path of this shape, and is not there."""
    setup = assembler.model.definitions("run.setup")
    moves = any(re.search(r"\b(cd|pushd)\b", spell(definition.value)) for definition in setup)

    def resolve(value: Any, workdir: str) -> str | None:
        text = known(value)
        if _is_unknown(value) or not isinstance(text, str) or not re.fullmatch(shape, text):
            return None
        unknowable = "$" in text or (moves and not text.startswith("/"))
        return None if unknowable else files.absolute(text, workdir)

    paths = _texts(assembler, derive([cell, assembler.parts.workdir], resolve))
    absent = (path for path in paths[:_MOST_CHECKED] if not files.exists(path))
    return itertools.islice(absent, 1)


def _missing_input(assembler: TrialBuilder, named: Named) -> Iterator[Problem]:
    if _CONFIG.fullmatch(named.name):
        code, shape = "missing-file", r"[^:*]*\.(json|ya?ml|toml)"
    elif _DATA.fullmatch(named.name) and not re.search("prepared|cache|out|save", named.name):
        code, shape = "missing-dataset", _DATA_FILE.pattern
    else:
        return
    for path in _missing(assembler, named.cell, shape):
        yield named.place.problem(f"{path} does not exist", _PATH_REMEDY, code)


def _missing_script(assembler: TrialBuilder) -> Iterator[Problem]:
    def script(words: Any) -> Any:
        words = words if isinstance(words, tuple) else ()
        return next(
            (word for word in words if re.fullmatch(r"[^=\s]+\.(py|sh)", known(word))), None
        )

    cell = derive([assembler.model.cell("run.command")], script)
    for path in _missing(assembler, cell, ".*"):
        place = next(assembler.model.definitions("run.command")).place
        yield place.problem(f"{path} does not exist", _PATH_REMEDY, "missing-script")


_PATH_REMEDY = "Check the path: a relative one starts at run.workdir, or where ftsweep was started."


def _configs(assembler: TrialBuilder) -> Iterator[Problem]:
    model, parts = assembler.model, assembler.parts
    styles: dict[int, tuple[Style, Config, Positions]] = {}
    for positions in assembler.cover(parts.style):
        style = parts.style.at(positions)
        if style.config:
            styles.setdefault(id(style), (style, style.config, positions))
    for style, config, positions in styles.values():
        place = model.place("run.config", positions)
        trial = assembler.build(assembler.identify(positions), Register({}), Point())
        texts = (*trial.argv, *trial.env.values(), trial.setup)
        if not any(CONFIG_NAME in text for text in texts):
            yield place.problem(
                "the patched config is never given to the trainer, so no parameter reaches it",
                "Put ${{ trial.config }} in run.command.",
                "unused-config",
            )
        if config.missing:
            yield place.problem(f"{config.path} does not exist", _PATH_REMEDY, "missing-config")
            continue
        for key in model.below("params"):
            name = style.flag(key.removeprefix("params.")).name
            used = [d for d in model.definitions(key) if d.value is not None]
            if used and not config.has(name):
                match = closest(name, config.paths(), 0.8)
                yield used[0].place.problem(
                    f"{name} is not in {config.path}, so it is added",
                    f"Did you mean {match}?" if match else "If that is meant, add it there too.",
                    "unknown-config-key",
                )


def _gpus(assembler: TrialBuilder) -> Iterator[Problem]:
    model, hardware = assembler.model, assembler.parts.hardware
    extra = model.cell("run.launcher_args")
    for positions in assembler.cover(hardware) if "resources.gpu" in model.keys else ():
        wanted, count = (
            hardware.at(positions).resources,
            model.definition("resources.gpus", positions),
        )
        if wanted.gpu and not wanted.gpus and count and count.origin == "default":
            yield model.place("resources.gpu", positions).problem(
                "a GPU type is given, but the number of GPUs is 0",
                "Set resources.gpus.",
                "no-gpus",
            )
            break
    for positions in assembler.cover(extra, model.cell("run.launcher")):
        words = extra.at(positions)
        picks = option_names(words if isinstance(words, tuple) else ()) & _PICKS_GPUS
        if picks and model.cell("run.launcher").at(positions) == "deepspeed":
            yield model.place("run.launcher_args", positions).problem(
                f"with --{min(picks)}, DeepSpeed ignores the GPUs that a job is given",
                "Remove it, and set resources.gpus.",
                "ignored-devices",
            )
            break


_PICKS_GPUS = {"num_gpus", "include", "exclude"}
