"""`ftsweep import`: a preset from another tool's file, or from a command line."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from ftsweep.cli.scripts import preset_from_script
from ftsweep.service.starting import import_preset
from ftsweep.service.starting.script_words import script_words
from ftsweep.workspace import Workspace


@click.command("import")
@click.argument("file", required=False)
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@click.option("--trace", is_flag=True, help="Let bash expand a script's loops, given ARGS.")
@click.option("--command", "line", metavar="CMD", help="A working command, or what runs FILE.")
@click.option("--base", metavar="FILE", help="The base config of an axolotl sweep.")
@click.option("--trials", type=click.IntRange(min=1), metavar="N", help="How many a search draws.")
@click.option("-o", "--output", metavar="PRESET", help="A .yaml or .toml file. Default: stdout.")
@click.option("--force", is_flag=True, help="Replace PRESET if it exists.")
@click.option("-y", "--yes", is_flag=True, help="Run even a script that shows no sign of a parser.")
def command(
    file: str | None,
    arguments: tuple[str, ...],
    trace: bool,
    line: str | None,
    base: str | None,
    trials: int | None,
    output: str | None,
    force: bool,
    yes: bool,
) -> None:
    """Make a preset from a command, an sbatch script or another tool's sweep file.

    W&B, Hydra, axolotl and Beaker files are detected. FILE may be - for standard input.
    A Python script, or a command such as `trl sft`, is run as far as its parser, for its options.
    """
    ws = Workspace.current()
    is_plain = not (trace or line or base or trials)
    script = script_words(ws, [file, *arguments]) if file and is_plain else None
    if arguments and not (trace or script):
        raise click.UsageError(
            f"Got {arguments[0]!r} after FILE. A script's arguments need --trace."
        )
    if trace and (base or trials or bool(file) == bool(line)):
        raise click.UsageError("With --trace, give a FILE or --command, and no other input.")
    ws.config  # noqa: B018  reading it adds the names of secrets that it lists
    if script:
        imported = preset_from_script(ws, script, yes).imported()
    elif trace and file == "-":
        imported = import_preset.trace_bytes(sys.stdin.buffer.read(), arguments)
    elif trace and file:
        imported = import_preset.trace_file(file, arguments)
    elif trace and line:
        imported = import_preset.trace_text(line, "", arguments)
    elif file == "-":
        imported = import_preset.import_bytes(sys.stdin.buffer.read(), line, base, trials)
    elif file:
        imported = import_preset.import_file(file, line, base, trials)
    elif line:
        imported = import_preset.import_text("", "", line, base, trials)
    else:
        raise click.UsageError("Give a FILE, or a command line with --command.")
    if output:
        import_preset.save(imported, Path(output), force)
    else:
        click.echo(imported.text.encode(), nl=False)  # a preset is UTF-8 in any locale
    for note in imported.notes:
        click.echo(f"note: {note}", err=True)
    if output:
        click.echo(f"Wrote {output}. See its trials with `ftsweep preview`.", err=True)
