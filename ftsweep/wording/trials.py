"""One planned trial in full, for Review and for `preview --explain`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from msgspec import Struct

from ftsweep.errors import FtsweepError
from ftsweep.expansion.explain import Explanation
from ftsweep.expansion.shell_script import shell_command
from ftsweep.language.units import format_memory, format_resources, format_time
from ftsweep.language.values import spell
from ftsweep.service.planning.preview import Preview
from ftsweep.sweep.trial import Trial

NOT_GIVEN_DIR = "Wherever the script puts it: it is not given ${{ trial.dir }}."


class Part(Struct, frozen=True):
    """One titled part of the explanation: text, or a table."""

    title: str
    text: str = ""
    table: tuple[tuple[str, str, str], ...] = ()  # name, value, origin
    is_diff: bool = False  # the text is a unified diff


def copyable(preview: Preview, trial: Trial) -> str:
    """The trial's command, or its request if it has none. May ask the backend."""
    return shell_command(trial) if trial.argv else preview.request(trial).text


def explanation(preview: Preview, trial: Trial) -> str:
    """The trial's parts as one text. The backend is not asked."""
    state = preview.known.get(trial.id, "new")
    lines = ["trial:", f"  {trial.name} ({trial.id}), {state}"]
    for part in parts(preview, trial, ask_backend=False):
        lines.append(f"{part.title.lower()}:")
        lines += [f"  {line}" for line in part.text.splitlines()]
        for name, value, origin in part.table:
            lines.append(f"  {name} = {value}  ({origin})" if value else f"  {name}  ({origin})")
    return "\n".join(lines)


def parts(preview: Preview, trial: Trial, ask_backend: bool = True) -> list[Part]:
    """All that is known of the trial. A backend that is asked adds its choices, as of partition."""
    explained = preview.grid.explain(trial)
    batch = explained.effective_batch
    env = [f"{name}={shlex.quote(value)}" for name, value in trial.env.items()]
    try:
        request = (preview.request(trial) if ask_backend else preview.plan(trial)).text
    except FtsweepError as error:
        request = f"It cannot be made: {error}"
    found = [
        Part("Command", shlex.join(trial.argv)),
        Part(
            "Resources",
            format_resources(trial.resources)
            + (f"; effective batch size {batch:,}" if batch else ""),
        ),
        Part("Environment", "\n".join([*env, *(f"unset {name}" for name in trial.unset)])),
        Part("Set-up", trial.setup.rstrip()),
        Part(
            "Config",
            explained.config_diff or ("the same as its base" if trial.config else ""),
            is_diff=True,
        ),
        Part("Values", table=_values(trial, explained)),
        Part("Output", trial.dir if trial.is_given_dir else NOT_GIVEN_DIR),
        Part("Batch script" if request.startswith("#!") else "Request", request.rstrip()),
        Part("Evaluations", "\n".join(_evaluations(preview, trial))),
    ]
    return [part for part in found if part.text or part.table]


def _evaluations(preview: Preview, trial: Trial) -> Iterator[str]:
    """Each evaluation's resources and command, with a placeholder for the checkpoint."""
    for evaluation in preview.recipe.evaluations:
        try:
            job = preview.evaluation_of(trial, evaluation)
        except FtsweepError as error:
            yield f"{evaluation.name} cannot be made: {error}"
            continue
        top = f", if it is among the best {evaluation.top:,}" if evaluation.top else ""
        yield f"{evaluation.name} ({format_resources(job.resources)}){top}:"
        yield f"  {shlex.join(job.argv)}"


def _values(trial: Trial, explained: Explanation) -> tuple[tuple[str, str, str], ...]:
    """Each value and its origin, those that vary first. Fixed settings are in the other parts."""
    wanted, origins = trial.resources, explained.origins
    values = {
        **{key: spell(value) for key, value in trial.params.items()},
        **explained.typed,
        **{f"env.{name}": value for name, value in trial.env.items()},
        **{f"backend.{name}": spell(value) for name, value in trial.settings.items()},
        "resources.gpu": wanted.gpu or "",
        "resources.gpus": str(wanted.gpus),
        "resources.nodes": str(wanted.nodes),
        "resources.cpus": str(wanted.cpus or ""),
        "resources.mem": format_memory(wanted.mem_mib) if wanted.mem_mib else "",
        "resources.time": format_time(wanted.seconds) if wanted.seconds else "",
        **trial.labels,
        **trial.varying,
    }
    keys = dict.fromkeys([*trial.varying, *origins])
    return tuple(
        (key, values.get(key, ""), origins.get(key, "variant"))
        for key in keys
        if key in trial.varying or key in trial.params or origins[key] != "fixed"
    )
