"""A pasted command or a shell script: its set-up lines, and the words of its training command."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from ftsweep.importers.draft import Draft, literal
from ftsweep.importers.shell import ASSIGNMENT, Piece, Statement, Word, statements, written
from ftsweep.sweep.secrets import is_secret

_TRAINER = re.compile(
    r"(.*/)?(python[\d.]*|torchrun|deepspeed|accelerate|srun|trl|axolotl|tune|llamafactory-cli)"
    r"|.*\.py"
)
_HOUSEKEEPING = re.compile(
    r"export|source|\.|module|ml|cd|set|unset|ulimit|echo|printf|mkdir|cp|mv|rm|ln|cat|which|eval|"
    r"pip3?|git|date|hostname|nvidia-smi|wait|exit|sleep|trap|for|case|done|fi|esac|\}|\[\[?|test"
)
_NOT_TRAINING = re.compile(r"-c\b|-V\b|--version\b|-m (pip|venv)\b")
_BLOCKS = {"if": "an `if`", "case": "a `case`", "{": "a function or group", "(": "parentheses"}
_INSTEAD = "Replace it with a value, or with an expression such as ${{ trial.name }}."


def unframed(text: str) -> str:
    """Without a README's code fences and prompts. Lines keep their numbers."""
    text = re.sub(r"^[ \t]*```\w*[ \t]*$", "", text, flags=re.M)
    return re.sub(r"^[ \t]*\$ ", "", text, flags=re.M) if re.match(r"\s*\$ ", text) else text


def starts_training(statement: Statement) -> bool:
    words = [written(word) for word in statement.words]
    while words and ASSIGNMENT.fullmatch(words[0]):
        del words[0]
    if not words or _HOUSEKEEPING.fullmatch(words[0]) or _NOT_TRAINING.match(" ".join(words[1:])):
        return False
    return any(map(_TRAINER.fullmatch, words[:4]))


def read_script(draft: Draft, text: str) -> list[str]:
    """Put the set-up into `draft`, and return the training command's words."""
    text = unframed(text)
    found = list(statements(text, draft.file))
    training = _training(draft, found)
    at = found.index(training)
    if at and found[at - 1].ending in ("|", "|&", "||"):
        message = f"the training command comes after `{found[at - 1].ending}`"
        draft.fail(message, "Put it on a line of its own.", line=training.line)
    shell = _Shell(draft, text)
    shell.set_up(found[:at])
    leading = list(takewhile(lambda word: ASSIGNMENT.fullmatch(written(word)), training.words))
    now = [x for x in training.words if x not in leading or not shell.export_later(x)]
    words = [field for word in now for field in shell.expand(word, training.line)]
    for redirect in training.redirects:
        draft.drop(redirect, "a trial has no input, and its output goes to its log", training.line)
    for first, last in _lines(found[at + 1 :]):
        source = text[first.start : last.end]
        draft.drop(source, "nothing runs after the training command", first.line)
    return words


def _training(draft: Draft, found: list[Statement]) -> Statement:
    """The longest command that looks like training, or else the longest that could be."""
    possible = list(filter(starts_training, found)) or [
        statement
        for statement in found
        if not all(ASSIGNMENT.fullmatch(written(word)) for word in statement.words)
        and not _HOUSEKEEPING.fullmatch(written(statement.words[0]))
    ]
    if not possible:
        draft.fail("there is no training command", "Expected one such as `python train.py --lr 1`.")
    training = max(reversed(possible), key=lambda statement: len(statement.words))
    if training.ending == "(":
        message = "a shell would not accept the `(` in this command"
        draft.fail(message, "Put quotes around that argument.", line=training.line)
    if training.inside:
        block = _BLOCKS.get(training.inside, f"a `{training.inside}` loop")
        draft.fail(
            f"the training command is inside {block}, which cannot be read without running it",
            "Import the command alone, with one set of values, then list the others under `grid`.",
            line=training.line,
        )
    return training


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

    def __init__(self, draft: Draft, text: str) -> None:
        self.draft, self.text = draft, text
        self.variables: dict[str, str | None] = {}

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
            self.draft.put("run", "setup", literal("\n".join(lines)))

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
        line = literal("export " + "".join(parts))
        self.draft.put("run", "setup", f"{self.draft.get('run', 'setup') or ''}\n{line}".lstrip())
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
        assignments = _assignments(statement)
        for name, word in assignments.items():
            parts = [
                piece.text if piece.kind == "text" else self.own(piece.name, piece.default)
                for piece in word
            ]
            value = "".join(map(str, parts)).partition("=")[2]
            knowable = certain and None not in parts and not value.startswith("~")
            self.variables[name] = value if knowable else None
        return list(assignments)

    def own(self, name: str, default: str | None) -> str | None:
        """A variable's value, from the script or else from the shell that is importing."""
        if name in self.variables:
            value = self.variables[name]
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
