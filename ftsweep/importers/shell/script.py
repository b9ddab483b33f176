"""A pasted command or a shell script: its set-up lines, and the words of its training command."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile

from ftsweep.conventions.secrets import is_secret
from ftsweep.errors import InputError
from ftsweep.expansion.launchers import SHELL
from ftsweep.importers.builder import PresetBuilder, literal
from ftsweep.importers.shell.find_training_command import starts_training, training_command
from ftsweep.importers.shell.tokens import ASSIGNMENT, Piece, Statement, Word, statements, written

_ENVIRONMENT = re.compile(r"activate|conda|bashrc|profile|modules")
_INSTEAD = "Replace it with a value, or with an expression such as ${{ trial.name }}."


def unframed(text: str) -> str:
    """Without a README's code fences and prompts. Lines keep their numbers."""
    text = re.sub(r"^[ \t]*```\w*[ \t]*$", "", text, flags=re.M)
    return re.sub(r"^[ \t]*\$ ", "", text, flags=re.M) if re.match(r"\s*\$ ", text) else text


def read_script(draft: PresetBuilder, text: str) -> list[str]:
    """Put the set-up into `draft`, and return the training command's words."""
    return _read(_Shell(draft, unframed(text)))


def _read(shell: _Shell) -> list[str]:
    draft, text = shell.draft, shell.text
    found = list(statements(text, draft.file))
    training = training_command(draft, found)
    at = found.index(training)
    if at and found[at - 1].ending in ("|", "|&", "||"):
        message = f"the training command comes after `{found[at - 1].ending}`"
        draft.fail(message, "Put it on a line of its own.", line=training.line)
    shell.set_up(found[:at])
    leading = list(takewhile(lambda word: ASSIGNMENT.fullmatch(written(word)), training.words))
    now = [x for x in training.words if x not in leading or not shell.export_later(x)]
    words = [field for word in now for field in shell.expand(word, training.line)]
    for redirect in training.redirects:
        draft.drop(redirect, "a trial has no input, and its output goes to its log", training.line)
    for first, last in _lines(found[at + 1 :]):
        source = text[first.start : last.end]
        draft.drop(source, "nothing runs after the training command", first.line)
    return _unwrapped(shell, words, training.line)


def _unwrapped(shell: _Shell, words: list[str], line: int) -> list[str]:
    """With a closing `bash -c TEXT` replaced by the command in it, so that flags can be swept."""
    if len(words) < 3 or not SHELL.fullmatch(" ".join(words[-3:-1])):
        return words
    draft, before, text = shell.draft, words[:-3], words[-1]
    inner = _Shell(draft, "\n" * (line - 1) + text, shell.variables)  # for its notes' lines
    # In a container, the text's other lines and its variables are not this machine's.
    here = all(
        word == "srun" or word[:1] == "-" or word.isdigit() or "=" in word for word in before
    )
    with suppress(InputError):
        found = list(statements(text, draft.file))
        alone = len(found) == 1 and not found[0].redirects and not re.search("[$`*~]", text)
        if (here or alone) and not any(statement.inside for statement in found):
            draft.note(f"The command is taken out of `{' '.join(words[-3:-1])}`.", line)
            return before + _read(inner)
    draft.note("The shell's text was not read, so no parameter can reach the command in it.", line)
    return words


def _lines(found: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    """The first and last statement of each whole block, pipeline or `&&` list."""
    first = None
    for statement in found:
        first = first or statement
        if statement is found[-1] or (statement.closed and statement.ending in ("\n", ";", "&")):
            yield first, statement
            first = None


class _Shell:
    """What can be known of a shell's variables without running it. None is not knowable."""

    def __init__(
        self, draft: PresetBuilder, text: str, variables: Mapping[str, str | None] = {}
    ) -> None:
        self.draft, self.text, self.variables = draft, text, dict(variables)
        self.sourced: dict[str, str] = {}  # for a variable, a file that may have changed it since

    def set_up(self, found: list[Statement]) -> None:
        assigned = Counter(name for statement in found for name in _assignments(statement))
        kept: list[tuple[str, list[str]]] = []  # lines, with the plain variables that they only set
        for first, last in _lines(found):
            simple = first is last and not first.inside
            members = found[found.index(first) : found.index(last) + 1]
            names = [name for member in members for name in self.assign(member, simple)]
            source = self.text[first.start : last.end].rstrip("\n")
            if secrets := [x for x in names if (v := self.variables[x]) and is_secret(x, v)]:
                self.draft.secret(f"what sets {', '.join(secrets)}", first.line)
                self.variables |= dict.fromkeys(secrets)
                continue
            exports = simple and bool(first.words) and written(first.words[0]) == "export"
            known = {name: v for name in names if (v := self.variables[name]) is not None}
            plain = simple and bool(known) and len(known) == len(first.words) - exports
            # A path is usually meant to follow `module load`, and `env` would come before it.
            movable = all(assigned[x] == 1 and not x.endswith("PATH") for x in names)
            if plain and exports and movable:
                for name, value in known.items():
                    self.draft.variable(name, value)
                continue
            self.name_unread(members, source)
            suffix = {"&&": " || exit" * (first is not last), "&": " &"}.get(last.ending, "")
            inlined = plain and not exports and all(map(self.only_substituted, names))
            kept.append((source + suffix, names if inlined else []))
        lines: list[str] = []
        for source, names in reversed(kept):
            used = rf"\b({'|'.join(names)})\b"
            if not names or re.search(used, "\n".join(lines)):
                lines.insert(0, source)
        if lines:
            self.add_set_up("\n".join(lines))

    def add_set_up(self, lines: str) -> None:
        before = self.draft.get("run", "setup")
        self.draft.put("run", "setup", f"{before}\n{literal(lines)}" if before else literal(lines))

    def export_later(self, assignment: Word) -> bool:
        """Move `A=$B:c` from before the command to the set-up, if only the job can know $B."""
        if written(assignment).startswith("CUDA_VISIBLE_DEVICES=") or any(
            piece.kind == "code" for piece in assignment
        ):
            return False
        values = [self.own(x.name, x.default) if x.name else x.text for x in assignment]
        if None not in values:
            return False
        parts = (
            f'"{piece.text}"' if value is None else shlex.quote(value)
            for piece, value in zip(assignment, values, strict=True)
        )
        self.add_set_up("export " + "".join(parts))
        return True

    def only_substituted(self, name: str) -> bool:
        """Whether a variable is read by the script, and is not one that its commands inherit."""
        inherited = name in self.draft.given.environ or re.search(r"set -\w*a|allexport", self.text)
        return not inherited and bool(re.search(rf"\$\{{?{name}\b", self.text))

    def name_unread(self, members: list[Statement], source: str) -> None:
        pieces = [piece for member in members for word in member.words for piece in word]
        code = next((piece.text for piece in pieces if piece.kind == "code"), "")
        if code or members[0].inside or any(map(starts_training, members)):
            what = f"the substitution {code}" if code else source.split("\n")[0]
            self.draft.note(
                f"Not read and not run: {what}. It is in run.setup as written, which each trial "
                "runs first.",
                members[0].line,
            )

    def assign(self, statement: Statement, certain: bool) -> list[str]:
        command = " ".join(map(written, statement.words))
        if (file := re.match(r"(source|\.) (\S+)", command)) and not _ENVIRONMENT.search(file[2]):
            self.sourced |= dict.fromkeys(self.variables, file[2])
        assignments = _assignments(statement)
        for name, word in assignments.items():
            parts = [
                piece.text if piece.kind == "text" else self.own(piece.name, piece.default)
                for piece in word
            ]
            value = "".join(map(str, parts)).partition("=")[2]
            knowable = certain and None not in parts and not value.startswith("~")
            self.variables[name] = value if knowable else None
            self.sourced.pop(name, None)
        return list(assignments)

    def own(self, name: str, default: str | None) -> str | None:
        """A variable's value, from the script or else from the shell that is importing."""
        if name in self.variables:
            value = self.variables[name]
            if value is not None and (file := self.sourced.get(name)):
                self.draft.note(
                    f"${name} became {value!r}. {file} was not read, and may change it."
                )
            return None if value is None else value or default or ""
        value = self.draft.given.environ.get(name)
        if name.endswith("PATH") or name.startswith("SLURM_") or is_secret(name, value or ""):
            return None
        if value:
            self.draft.note(f"${name} became {value!r}, its value in this shell.")
        elif default is not None:
            self.draft.note(f"${name} became {default!r}, its default.")
        return value or default

    def expand(self, word: Word, line: int) -> list[str]:
        """The arguments that a shell would make of a word."""
        fields: list[str | None] = [None]
        assignment = ASSIGNMENT.fullmatch(written(word)) and written(word).split("=")[0].isupper()
        for index, piece in enumerate(word):
            parts = [piece.text]
            if piece.kind == "text" and not piece.quoted:
                parts = [self.unquoted(piece.text, not index, line)]
            elif piece.name in ("@", "*"):
                self.draft.drop(piece.text, "a trial has no arguments but the preset's", line)
                return []
            elif piece.kind != "text":
                value = self.own(piece.name, piece.default) if piece.name else None
                if value is None:
                    what = "the substitution " * (piece.kind == "code") + piece.text
                    told = f"Not run or expanded: {what}. It is plain text now. {_INSTEAD}"
                    self.draft.note(told, line, while_kept=piece.text)
                else:
                    parts = [value] if piece.quoted or assignment else re.split(r"\s+", value)
            for number, part in enumerate(parts):
                if number:
                    fields.append(None)
                if part or piece.quoted:
                    fields[-1] = (fields[-1] or "") + part
        return [field for field in fields if field is not None]

    def unquoted(self, text: str, first: bool, line: int) -> str:
        if re.search(r"[*?]|\{[^}]*(,|\.\.)[^}]*\}", text):
            self.draft.note(f"Not expanded: {text}. The trainer gets it as written.", line)
        if first and text[0] in "–—“‘":
            self.draft.note(f"{text} starts with a typographic dash or quote. Retype it.", line)
        home = re.match(r"(\w+=)?~(?=/|$)", text) if first else None
        if home and (folder := self.own("HOME", None)):
            return (home[1] or "") + folder + text[home.end() :]
        return text


def _assignments(statement: Statement) -> dict[str, Word]:
    """The variables that a statement sets for those after it."""
    words = statement.words
    declares = bool(words) and written(words[0]) in ("export", "declare", "local", "readonly")
    found = [(re.match(r"([A-Za-z_]\w*)(\+?)=", written(word)), word) for word in words]
    if not declares and not all(match for match, _ in found):
        return {}
    return {
        match[1]: (Piece("text", "="), Piece("code", "")) if match[2] else word
        for match, word in found
        if match
    }
