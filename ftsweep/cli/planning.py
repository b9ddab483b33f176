"""`presets`, `preview` and `submit`."""

from __future__ import annotations

import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from ftsweep.cli import options
from ftsweep.cli.output import confirm, say, show, show_json, show_table, warn
from ftsweep.errors import BackendError, InputError, Problem

if TYPE_CHECKING:
    from ftsweep.service.preview import Preview
    from ftsweep.sweep.trial import Trial
    from ftsweep.workspace import Workspace

_TABLE_ROWS = 200


def _preview(ws: Workspace, preset: str, choices: dict[str, Any]) -> Preview:
    from ftsweep.expansion.resolve import Choices
    from ftsweep.service.presets import load_preset
    from ftsweep.service.preview import preview

    return preview(ws, load_preset(ws, preset), Choices(**choices))


@click.command()
@options.as_json
def presets(as_json: bool) -> None:
    """List the nearby, personal and bundled presets."""
    from ftsweep.service.presets import list_presets

    listed = list_presets(options.workspace())
    if as_json:
        fields = ("name", "origin", "description", "groups")
        show_json(
            {
                "presets": [
                    {**{f: getattr(p, f) for f in fields}, "path": str(p.path)} for p in listed
                ]
            }
        )
        return
    show_table(
        ("name", "origin", "description"),
        (
            (
                p.name,
                p.origin,
                p.description + (f" (groups: {', '.join(p.groups)})" if p.groups else ""),
            )
            for p in listed
        ),
    )


@click.command()
@options.preset
@click.option("--format", "format_", type=click.Choice(["table", "json", "sh"]), default="table")
@options.as_json
@click.option(
    "--explain", metavar="TRIAL", help="One trial in full, and where its values came from."
)
def preview(preset: str, format_: str, as_json: bool, explain: str | None, **choices: Any) -> None:
    """Show a preset's trials, their exact commands and any warnings."""
    from ftsweep.wording.json_output import preview_json
    from ftsweep.wording.previews import explanation, overview

    plan = _preview(options.workspace(), preset, choices)
    if as_json or format_ == "json":
        show_json(preview_json(plan))
        return
    warnings = plan.warnings()
    if explain is not None:
        from ftsweep.results.filter import find_trial

        show(explanation(plan, find_trial(plan.trials(), explain, "`ftsweep preview`")))
    elif format_ == "sh":
        from ftsweep.expansion.shell_script import shell_script

        if plan.adapter.traits.hosted:
            message = f"jobs on {plan.adapter.traits.title} are requests, not local commands"
            raise InputError(Problem(message, "Use --format json, or --explain TRIAL."))
        click.echo(shell_script(plan.grid), nl=False)
    else:
        _show_trials(plan)
    warn(warnings)
    say("\n".join([overview(plan), *plan.policies()]))


def _show_trials(plan: Preview) -> None:
    import json

    from ftsweep.expansion.shell_script import shell_command

    def command(trial: Trial) -> str:
        return shell_command(trial) if trial.argv else json.dumps(plan.plan(trial).document)

    trials = plan.grid.head(_TABLE_ROWS)
    keys = list(dict.fromkeys(key for trial in trials for key in trial.varying))
    show_table(
        ("trial", "state", *keys, "command" if trials and trials[0].argv else "request"),
        (
            (t.name, plan.known.get(t.id, "new"), *(t.varying.get(k, "") for k in keys), command(t))
            for t in trials
        ),
    )
    if (more := plan.grid.count - len(trials)) > 0:
        say(f"... and {more:,} more; --format json or sh shows all.")


@click.command()
@options.preset
@options.yes
@click.option("--wait", is_flag=True, help="Then wait, as `ftsweep wait` does.")
def submit(preset: str, yes: bool, wait: bool, **choices: Any) -> None:
    """Submit a preset's new trials."""
    from ftsweep.cli.progress import Meter
    from ftsweep.service import submit as service
    from ftsweep.sweep.phrases import counted

    ws = options.workspace()
    plan = _preview(ws, preset, choices)
    proposal = service.prepare(ws, plan)
    warn([*proposal.warnings, *proposal.cautions])
    if proposal.refusals:
        raise BackendError(*proposal.refusals)
    say("\n".join([proposal.summary, *plan.policies()]))
    if proposal.trials:
        confirm(f"Submit {counted(len(proposal.trials))} to {plan.backend}?", yes)
    elif plan.reconfigures:
        confirm(f"Give {plan.name} these policies and this search? That can start jobs.", yes)
    with Meter(quiet=not plan.adapter.traits.hosted) as meter:
        submitted = service.submit(
            ws, proposal, lambda done, n: meter.show(done, n, "submitting"), login_node=True
        )
    say(submitted.summary)
    for refusal in submitted.rejected:
        say(f"error: {plan.backend} refused: {refusal}")
    if wait:
        from ftsweep.cli.waiting import wait_for

        sys.exit(wait_for(submitted.sweep))
    status = submitted.sweep.status(logs=False)
    notes = Counter(row.attempt.note for row in status.rows if row.state in ("waiting", "unknown"))
    held = (f"{counted(number)}: {note}" for note, number in notes.items() if note)
    for message in filter(None, dict.fromkeys([*held, *status.notices, status.unattended])):
        say(f"note: {message}")
    if plan.adapter.traits.hosted:
        sent = {trial.id for trial in proposal.trials}
        for row in status.rows:
            if row.attempt.link and row.trial.id in sent:
                show(f"{row.trial.name}  {row.attempt.link}")
    if submitted.rejected:
        sys.exit(1)
    say(f"Watch it with `ftsweep open {plan.name}`.")
