"""Which code trials are approved with, and frozen copies of it."""

from __future__ import annotations

import hashlib
import itertools
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from ftsweep import debug, processes
from ftsweep.errors import InputError, Problem
from ftsweep.store.decisions import Code
from ftsweep.store.folder import writing
from ftsweep.sweep.trial import Trial

_SOURCE_SUFFIXES = (".py", ".sh")
_FROZEN_SUFFIXES = (*_SOURCE_SUFFIXES, ".yaml", ".yml", ".toml", ".json")
_REDIRECT = """\
_ftsweep_frozen() {{
    local twin={copy}"${{1#{root}}}"
    case "$1/" in {copy}/*) ;; {root}/*) [ ! -e "$twin" ] || set -- "$twin" ;; esac
    printf %s "$1"
}}
cd "$(_ftsweep_frozen "$PWD")"
if [ -n "${{PYTHONPATH-}}" ]; then
    IFS=: read -ra _ftsweep_path <<<"$PYTHONPATH"
    PYTHONPATH=$(for entry in "${{_ftsweep_path[@]}}"; do _ftsweep_frozen "$entry"; printf :; done)
    PYTHONPATH=${{PYTHONPATH%:}}
fi"""
_LARGE = 5 << 20  # bytes; a larger file is linked
_MOST_FILES = 20_000
_MOST_SIBLINGS = 2_000


def _git(folder: Path | str, *args: str) -> str:
    """Run git, and return its output, or nothing if git fails or is absent."""
    result = processes.run(["git", "--no-optional-locks", "-C", str(folder), *args], deadline=30)
    return os.fsdecode(result.stdout) if result.ok else ""


def current_code(workdir: str) -> Code:
    """The code around a working directory: its repository, or else the scripts in it."""
    start = Path(workdir)
    root = next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)
    status = (
        _git(root, "status", "--porcelain=v2", "--branch", "--no-renames", "-z") if root else ""
    )
    if root is None or not status:
        sources = [path for suffix in _SOURCE_SUFFIXES for path in start.glob(f"*{suffix}")]
        return Code(workdir, sys.executable, digest=_digest("", sources))
    commit, edited = "", []
    for line in status.split("\0"):
        if line.startswith("# branch.oid "):
            commit = line.split()[2].replace("(initial)", "")
        elif line.startswith(("1 ", "u ")):
            edited.append(root / line.split(" ", 8 if line[0] == "1" else 10)[-1])
        elif line.startswith("? ") and line.endswith(_SOURCE_SUFFIXES):
            edited.append(root / line[2:])
    return Code(str(root), sys.executable, commit, bool(edited), _digest(commit, edited))


def _digest(commit: str, paths: Iterable[Path]) -> str:
    digest = hashlib.sha256(commit.encode())
    for path in sorted(paths):
        digest.update(os.fsencode(path))
        with debug.ignoring(OSError), path.open("rb") as file:
            digest.update(file.read(_LARGE))
    return digest.hexdigest()[:16]


def describe(code: Code) -> str:
    version = f"commit {code.commit[:10]}" if code.commit else "no commit"
    edits = " with uncommitted edits" if code.dirty else ""
    copy = f", frozen in {code.snapshot}" if code.snapshot else ""
    return f"{code.root} at {version}{edits}{copy}; interpreter {code.python}"


def freeze(code: Code, outputs: Path, state: Path) -> Code:
    """Copy the code beside a sweep's `outputs`, where whatever jobs write into it is kept."""
    root = Path(code.root)
    parent = outputs / ".code" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    target = parent / (root.name or "root")
    ignored = _git(root, "ls-files", "-oi", "--exclude-standard", "--directory", "-z")
    linked = {root / name for name in ignored.split("\0") if name}
    linked |= {outputs, outputs.parent, state, root / ".git"}
    with writing(target):
        parent.mkdir(mode=0o700, parents=True)  # the original may be private through its parents
        try:
            target.mkdir()
            _copy(root, target, linked)
            with debug.ignoring(PermissionError):  # so that ../data is still there
                for sibling in itertools.islice(root.parent.iterdir(), _MOST_SIBLINGS):
                    if sibling.name != target.name:
                        (parent / sibling.name).symlink_to(sibling)
        except BaseException:
            shutil.rmtree(parent, ignore_errors=True)
            raise
    return replace(code, snapshot=str(target))


def _copy(root: Path, target: Path, linked: set[Path]) -> None:
    folders, copied = [root], 0
    for folder in folders:
        for path in folder.iterdir():
            copy = target / path.relative_to(root)
            if path.name == "__pycache__":
                continue
            if path in linked or (path.is_dir() and (path / "pyvenv.cfg").exists()):
                copy.symlink_to(path)
            elif path.is_symlink():
                real = path.resolve()
                inside = real.is_relative_to(root)
                copy.symlink_to(target / real.relative_to(root) if inside else real)
            elif path.is_dir():
                copy.mkdir()
                folders.append(path)
            elif path.is_file() and path.stat().st_size <= _LARGE:
                shutil.copy2(path, copy)
                copied += 1
            else:
                copy.symlink_to(path)
            if copied > _MOST_FILES:
                remedy = "List data and output folders in .gitignore, so that they are linked."
                message = f"{root} has over {_MOST_FILES:,} files to copy"
                raise InputError(Problem(message, remedy=remedy, field="run.snapshot"))


def in_snapshot(text: str, code: Code) -> str:
    """Point a path, or a list of them such as PYTHONPATH, at the frozen copy where it has one."""

    def move(path: str) -> str:
        if not f"{path}/".startswith(f"{code.root}/"):
            return path
        copy = code.snapshot + path[len(code.root) :]
        frozen = os.path.exists(copy) and os.path.realpath(copy) != os.path.realpath(path)
        return copy if frozen else path

    return ":".join(map(move, text.split(":"))) if code.snapshot else text


def frozen_trial(trial: Trial, code: Code) -> Trial:
    """The trial with its paths leading into the frozen copy, if there is one."""
    if not code.snapshot:
        return trial

    def moved(argv: tuple[str, ...]) -> tuple[str, ...]:
        parts = (word.rpartition("=") for word in argv)
        return tuple(
            flag + sign + (in_snapshot(path, code) if path.endswith(_FROZEN_SUFFIXES) else path)
            for flag, sign, path in parts
        )

    env = {k: in_snapshot(v, code) if k == "PYTHONPATH" else v for k, v in trial.env.items()}
    return replace(
        trial,
        workdir=in_snapshot(trial.workdir, code),
        argv=moved(trial.argv),
        resume=trial.resume and replace(trial.resume, argv=moved(trial.resume.argv)),
        env=env,
        setup=trial.setup and f"{trial.setup}\n{_back_to_the_copy(code)}",
    )


def _back_to_the_copy(code: Code) -> str:
    """Shell lines for after a set-up, which may lead `cd` or PYTHONPATH to the live code."""
    return _REDIRECT.format(root=shlex.quote(code.root), copy=shlex.quote(code.snapshot))
