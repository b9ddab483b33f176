"""A pasted command or a shell script: its set-up lines, and the words of its training command."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import takewhile

from ftsweep import debug
from ftsweep.conventions.secrets import holds_secret, is_secret
from ftsweep.errors import InputError
from ftsweep.expansion.building.launchers import SHELL
from ftsweep.importers.builder import PresetBuilder, literal
from ftsweep.importers.shell.find_training_command import starts_training, training_command
from ftsweep.importers.shell.tokens import ASSIGNMENT, Piece, Statement, Word, statements, written

ENVIRONMENT_FILE = re.compile(r"activate|conda|bashrc|profile|modules")
_INSTEAD = "Replace it with a value, or with an expression such as ${{ trial.name }}."


def without_fences(text: str) -> str:
    """The text without a README's code fences and prompts. Lines keep their numbers."""
    text = re.sub(r"^[ \t]*```\w*[ \t]*$", "", text, flags=re.M)
    return re.sub(r"^[ \t]*\$ ", "", text, flags=re.M) if re.match(r"\s*\$ ", text) else text


def read_script(builder: PresetBuilder, text: str) -> list[str]:
    """Put the set-up into `builder`, and return the training command's words."""
    return _read(_Shell(builder, without_fences(text)))


def _read(shell: _Shell) -> list[str]:
    builder, text = shell.builder, shell.text
    found = list(statements(text, builder.file))
    training = training_command(builder, found)
    at = found.index(training)
    if at and found[at - 1].ending in ("|", "|&", "||"):
        message = f"the training command comes after `{found[at - 1].ending}`"
        builder.fail(message, "Put it on a line of its own.", line=training.line)
    shell.set_up(found[:at])
    leading = list(takewhile(lambda word: ASSIGNMENT.fullmatch(written(word)), training.words))
    kept = [word for word in training.words if not (word in leading and shell.export_later(word))]
    words = [field for word in kept for field in shell.expand(word, training.line)]
    for redirect in training.redirects:
        builder.drop(
            redirect, "a trial has no input, and its output goes to its log", training.line
        )
    for first, last in _lines(found[at + 1 :]):
        source = text[first.start : last.end]
        builder.drop(source, "nothing runs after the training command", first.line)
    return _unwrapped(shell, words, training.line)


def _unwrapped(shell: _Shell, words: list[str], line: int) -> list[str]:
    """The words with a closing `bash -c TEXT` replaced by its command, whose flags can be swept."""
    if len(words) < 3 or not SHELL.fullmatch(" ".join(words[-3:-1])):
        return words
    builder, before, text = shell.builder, words[:-3], words[-1]
    inner = _Shell(builder, "\n" * (line - 1) + text, shell.variables)  # for its notes' lines
    # In a container, the text's other lines and its variables are not this machine's.
    here = all(
        word == "srun" or word[:1] == "-" or word.isdigit() or "=" in word for word in before
    )
    with debug.ignoring(InputError):
        found = list(statements(text, builder.file))
        alone = len(found) == 1 and not found[0].redirects and not re.search("[$`*~]", text)
        if (here or alone) and not any(statement.inside for statement in found):
            builder.note(f"The command is taken out of `{' '.join(words[-3:-1])}`.", line)
            return before + _read(inner)
    told = "The shell's text was not read, so no parameter can reach the command in it."
    builder.note(told, line, incomplete=True)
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
        self, builder: PresetBuilder, text: str, variables: Mapping[str, str | None] = {}
    ) -> None:
        self.builder, self.text, self.variables = builder, text, dict(variables)
        self.sourced: dict[str, str] = {}  # for a variable, a file that may have changed it since

    def set_up(self, found: list[Statement]) -> None:
        """Import the statements before the training command.

        A plain export goes to `env`. A variable that is only substituted is dropped. The rest
        goes to `run.setup` as it was written.
        """
        assigned = Counter(name for statement in found for name in _assignments(statement))
        kept: list[tuple[str, list[str]]] = []  # lines, with the plain variables that they only set
        for first, last in _lines(found):
            simple = first is last and not first.inside
            members = found[found.index(first) : found.index(last) + 1]
            names = [name for member in members for name in self.assign(member, simple)]
            source = self.text[first.start : last.end].rstrip("\n")
            if secrets := [name for name in names if self.holds_secret(name)]:
                self.builder.drop_secret(f"what sets {', '.join(secrets)}", first.line)
                self.variables |= dict.fromkeys(secrets)
                continue
            exports = simple and bool(first.words) and written(first.words[0]) == "export"
            known = {name: value for name in names if (value := self.variables[name]) is not None}
            operands = first.words[1:] if exports else first.words
            plain = simple and bool(known) and len(known) == len(operands)
            # A path is usually meant to follow `module load`, and `env` would come before it.
            movable = all(assigned[name] == 1 and not name.endswith("PATH") for name in names)
            if plain and exports and movable:
                for name, value in known.items():
                    self.builder.put_variable(name, value)
                continue
            self.note_unread(members, source)
            source = re.sub(r"^mkdir +(?!-)", "mkdir -p ", source)  # or the second trial would stop
            if last.ending == "&":
                source += " &"
            elif last.ending == "&&" and first is not last:
                source += " || exit"
            inlined = plain and not exports and all(map(self.only_substituted, names))
            kept.append((source, names if inlined else []))
        lines: list[str] = []
        for source, names in reversed(kept):
            used = rf"\b({'|'.join(names)})\b"
            if not names or re.search(used, "\n".join(lines)):
                lines.insert(0, source)
        if lines:
            self.add_set_up("\n".join(lines))

    def holds_secret(self, name: str) -> bool:
        value = self.variables[name]
        return holds_secret(f"env.{name}", value) if value else False

    def add_set_up(self, lines: str) -> None:
        before = self.builder.get("run", "setup")
        self.builder.put(
            "run", "setup", f"{before}\n{literal(lines)}" if before else literal(lines)
        )

    def export_later(self, assignment: Word) -> bool:
        """Move `A=$B:c` from before the command to the set-up, if only the job can know $B."""
        if written(assignment).startswith("CUDA_VISIBLE_DEVICES=") or any(
            piece.kind == "code" for piece in assignment
        ):
            return False
        values = [self.value_of(x.name, x.default) if x.name else x.text for x in assignment]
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
        inherited = name in self.builder.options.environ or re.search(
            r"set -\w*a|allexport", self.text
        )
        return not inherited and bool(re.search(rf"\$\{{?{name}\b", self.text))

    def note_unread(self, members: list[Statement], source: str) -> None:
        """Tell the user of a set-up line whose effect cannot be known without running it."""
        pieces = [piece for member in members for word in member.words for piece in word]
        code = next((piece.text for piece in pieces if piece.kind == "code"), "")
        if argument := next((p.text for p in pieces if re.fullmatch(r"[1-9#]", p.name)), ""):
            told = f"The set-up reads {argument}, and a trial has no arguments."
            self.builder.note(told, members[0].line, incomplete=True)
        if code or members[0].inside or any(map(starts_training, members)):
            what = f"the substitution {code}" if code else source.split("\n")[0]
            self.builder.note(
                f"Not read and not run: {what}. It is in run.setup as written, which each trial "
                "runs first.",
                members[0].line,
                incomplete=bool(re.search(r"\bsrun\b", code)),  # which would wait for the trial
            )

    def assign(self, statement: Statement, certain: bool) -> list[str]:
        """Record the variables that a statement sets, and return their names.

        Unless it is `certain` to run, their values become unknown.
        """
        command = " ".join(map(written, statement.words))
        if (file := re.match(r"(source|\.) (\S+)", command)) and not ENVIRONMENT_FILE.search(
            file[2]
        ):
            self.sourced |= dict.fromkeys(self.variables, file[2])
        assignments = _assignments(statement)
        for name, word in assignments.items():
            parts = [
                piece.text if piece.kind == "text" else self.value_of(piece.name, piece.default)
                for piece in word
            ]
            value = "".join(map(str, parts)).partition("=")[2]
            knowable = certain and None not in parts and not value.startswith("~")
            self.variables[name] = value if knowable else None
            self.sourced.pop(name, None)
        return list(assignments)

    def value_of(self, name: str, default: str | None) -> str | None:
        """A variable's value, from the script or else from the shell that is importing."""
        if name in self.variables:
            value = self.variables[name]
            if value is not None and (file := self.sourced.get(name)):
                self.builder.note(
                    f"${name} became {value!r}. {file} was not read, and may change it."
                )
            return None if value is None else value or default or ""
        value = self.builder.options.environ.get(name)
        if name.endswith("PATH") or name.startswith("SLURM_") or is_secret(name, value or ""):
            return None
        if value:
            self.builder.note(f"${name} became {value!r}, its value in this shell.")
        elif default is not None:
            self.builder.note(f"${name} became {default!r}, its default.")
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
                self.builder.drop(piece.text, "a trial has no arguments but the preset's", line)
                return []
            elif piece.kind != "text":
                value = self.value_of(piece.name, piece.default) if piece.name else None
                if value is None:
                    what = f"the substitution {piece.text}" if piece.kind == "code" else piece.text
                    told = f"Not run or expanded: {what}. It is plain text now. {_INSTEAD}"
                    self.builder.note(told, line, while_kept=piece.text, incomplete=True)
                else:
                    parts = [value] if piece.quoted or assignment else re.split(r"\s+", value)
            for number, part in enumerate(parts):
                if number:
                    fields.append(None)
                if part or piece.quoted:
                    fields[-1] = (fields[-1] or "") + part
        return [field for field in fields if field is not None]

    def unquoted(self, text: str, first: bool, line: int) -> str:
        """Unquoted text with `~` expanded. Notes what else a shell would have expanded."""
        if re.search(r"[*?]|\{[^}]*(,|\.\.)[^}]*\}", text):
            self.builder.note(f"Not expanded: {text}. The trainer gets it as written.", line)
        if first and text[0] in "–—“‘":
            self.builder.note(f"{text} starts with a typographic dash or quote. Retype it.", line)
        home = re.match(r"(\w+=)?~(?=/|$)", text) if first else None
        if home and (folder := self.value_of("HOME", None)):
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
