"""A preview in words and as JSON."""

from __future__ import annotations

from typing import Any

from ftsweep.expansion.shell_script import shell_command
from ftsweep.language.units import format_memory, format_time
from ftsweep.service.export import finite
from ftsweep.service.preview import Preview
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.trial import Resources, Trial
from ftsweep.wording import sweeps as words


def resources_json(resources: Resources) -> dict[str, Any]:
    return {
        "gpu": resources.gpu,
        "gpus": resources.gpus,
        "nodes": resources.nodes,
        "cpus": resources.cpus,
        "mem": format_memory(resources.mem_mib) if resources.mem_mib else None,
        "time": format_time(resources.seconds) if resources.seconds else None,
    }


def planned_json(preview: Preview, trial: Trial) -> dict[str, Any]:
    return {
        "id": trial.id,
        "name": trial.name,
        "params": finite(trial.params),
        "labels": trial.labels,
        "resources": resources_json(trial.resources),
        "argv": list(trial.argv),
        "env": trial.env,
        "config": trial.config,
        "request": finite(preview.plan(trial).document) if preview.adapter.traits.hosted else None,
        "dir": trial.dir,
        "setup": trial.setup or None,
        "state": preview.known.get(trial.id),
    }


def preview_json(preview: Preview) -> dict[str, Any]:
    trials = preview.trials()
    return {
        "sweep": preview.name,
        "count": len(trials) + preview.later,
        "later": preview.later,
        "new": sum(map(preview.is_new, trials)) + preview.later,
        "gpu_hours": preview.gpu_hours(),
        "warnings": [{"code": w.code, "message": str(w)} for w in preview.warnings()],
        "trials": [planned_json(preview, trial) for trial in trials],
    }


def overview(preview: Preview) -> str:
    count, hours = preview.grid.count, preview.gpu_hours()
    new = sum(map(preview.is_new, preview.grid)) if preview.known else count
    old = f" ({new:,} new, {count - new:,} already submitted)" if new < count else ""
    cost = f" At most {round(hours, 2):,g} GPU hours." if hours else ""
    if hours is None:
        cost = " With no resources.time, their GPU hours have no bound."
    trials = f"{counted(count)}{old}{words.later(preview.later)}"
    return f"{preview.name} on {preview.backend}: {trials}.{cost}"


def explanation(preview: Preview, trial: Trial) -> str:
    """One trial in full."""
    explained = preview.grid.explain(trial)
    resources = resources_json(trial.resources)
    values = {
        **trial.params,
        **trial.labels,
        **{f"resources.{key}": value for key, value in resources.items()},
        **{f"env.{key}": value for key, value in trial.env.items()},
        **{f"backend.{key}": value for key, value in trial.settings.items()},
        **trial.varying,
    }

    def origin(key: str, where: str) -> str:
        return f"{key}{'' if values.get(key) is None else f' = {values[key]}'}  ({where})"

    sections = {
        "trial": f"{trial.name} ({trial.id}), {preview.known.get(trial.id, 'new')}",
        "folder": trial.dir,
        "resources": ", ".join(f"{k} {v}" for k, v in resources.items() if v is not None),
        "effective batch size": str(explained.effective_batch or ""),
        "environment": "\n".join(f"{name}={value}" for name, value in trial.env.items()),
        "set-up": trial.setup,
        "command": shell_command(trial) if trial.argv else "",
        "config difference": explained.config_diff,
        "request": preview.plan(trial).text,
        "values": "\n".join(origin(key, where) for key, where in explained.origins.items()),
    }
    return "\n".join(
        f"{title}:\n" + "\n".join(f"  {line}" for line in text.splitlines())
        for title, text in sections.items()
        if text
    )
