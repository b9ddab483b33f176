"""Signs of a parser in a script's source, and in its own code that it calls. Runs nothing."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

_PARSE_CALLS = {
    "parse_args",
    "parse_known_args",
    "parse_intermixed_args",
    "parse_known_intermixed_args",
}
_PARSE_METHODS = {
    "parse_args_into_dataclasses": "HfArgumentParser",
    "parse_args_and_config": "TrlParser",
}
# Imported names that mean a parser wherever they are used, as the start of the full dotted name.
_ASKABLE = {
    "click.command": "click",
    "click.group": "click",
    "click.Command": "click",
    "click.Group": "click",
    "rich_click.command": "click",
    "rich_click.group": "click",
    "jsonargparse.CLI": "jsonargparse",
    "jsonargparse.auto_cli": "jsonargparse",
}
NOT_ASKABLE = {
    "hydra.main": "Hydra",
    "fire.Fire": "fire",
    "tyro.cli": "tyro",
    "typer.run": "Typer",
    "typer.Typer": "Typer",
    "absl.app.run": "absl",
    "docopt.docopt": "docopt",
    "draccus.wrap": "draccus",
    "draccus.parse": "draccus",
    "sacred.Experiment": "Sacred",
}
_SWITCH_MARKS = ("'store_true'", "'store_false'", "'BooleanOptionalAction'", "'is_flag'")
_MOST_FILES = 300
_LARGEST_FILE = 2 << 20

if TYPE_CHECKING:
    Locate = Callable[[str], "str | None"]  # from a top-level module's name to its folder


class Site(NamedTuple):
    """A place where the command line is parsed."""

    file: str
    first: int
    last: int
    function_end: int  # the last line of the function or module around it


class Signs:
    """What `scan` found. `library` is empty if there is no sign of a parser."""

    def __init__(self) -> None:
        self.library = ""
        self.sites: list[Site] = []
        self.flags: dict[str, bool] = {}  # those in the source, and whether each is a switch
        self.files: list[str] = []  # that were read

    @property
    def is_askable(self) -> bool:
        return bool(self.library) and self.library not in NOT_ASKABLE.values()

    def note(self, library: str) -> None:
        """One that cannot be asked beats all others, and any beats plain argparse."""
        if self.library in ("", "argparse") or library in NOT_ASKABLE.values():
            self.library = library


def module_file(folder: str, name: str) -> str | None:
    """The source of a dotted module under a folder."""
    path = os.path.join(folder, *filter(None, name.split(".")))
    return next(filter(os.path.isfile, (f"{path}.py", os.path.join(path, "__init__.py"))), None)


def scan(script: str, locate: Locate, most_files: int = _MOST_FILES) -> Signs:
    """Read a script, and the modules that `locate` finds for its imports.

    A function counts only if code that runs names it, and a `__main__` block only in the script. So
    a helper module's own parser is no sign that the script has one.
    """
    return _Scan(locate, most_files).run(script)


class _Scan:
    def __init__(self, locate: Locate, most_files: int) -> None:
        self._locate, self._most_files = locate, most_files
        self._signs = Signs()
        self._used: set[str] = set()
        self._unused: dict[str, list[tuple[str, ast.stmt, int]]] = {}
        self._imported: dict[str, dict[str, str]] = {}  # in each file, full names by local ones
        self._waiting: list[tuple[str, ast.stmt, int]] = []

    def run(self, script: str) -> Signs:
        self._read(script, is_script=True)
        for file, statement, end in self._waiting:  # which grows meanwhile
            for node in self._walk(file, statement):
                self._visit(file, node, end)
        return self._signs

    def _walk(self, file: str, statement: ast.stmt) -> Iterator[ast.AST]:
        """A statement's nodes. A method waits to be named, unless a base class may call it."""
        if not isinstance(statement, ast.ClassDef):
            yield from ast.walk(statement)
            return
        bases = [self._full_name(file, base).rpartition(".")[2] for base in statement.bases]
        may_be_called = not set(bases) <= {"object", "Module", "Dataset", "LightningModule"}
        for part in ast.iter_child_nodes(statement):
            is_known = not isinstance(part, ast.FunctionDef) or part.name in self._used
            if is_known or may_be_called or getattr(part, "name", "").startswith("__"):
                yield from ast.walk(part)
            elif isinstance(part, ast.FunctionDef):
                self._unused.setdefault(part.name, []).append((file, part, part.end_lineno or 0))

    def _read(self, file: str, is_script: bool = False) -> None:
        if file in self._imported or len(self._imported) >= self._most_files:
            return
        self._imported[file] = {}
        try:
            with open(file, "rb") as source:
                body = ast.parse(source.read(_LARGEST_FILE)).body
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            if is_script:
                raise
            return
        self._signs.files.append(file)
        for statement in body:
            if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                entry = (file, statement, statement.end_lineno or 0)
                if statement.name in self._used:
                    self._waiting.append(entry)
                else:
                    self._unused.setdefault(statement.name, []).append(entry)
            elif is_script or not _is_main_block(statement):
                self._waiting.append((file, statement, body[-1].end_lineno or 0))

    def _visit(self, file: str, node: ast.AST, end: int) -> None:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for module in self._imports(file, node):
                self._read(module)
        elif isinstance(node, (ast.Name, ast.Attribute)):
            self._name(file, node)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            self._signs.flags.setdefault(f"--{node.target.id}", False)  # a dataclass's field
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            self._call(file, node, node.func, end)

    def _name(self, file: str, node: ast.Name | ast.Attribute) -> None:
        full = self._full_name(file, node)
        last = full.rpartition(".")[2]
        self._used.add(last)
        self._waiting += self._unused.pop(last, ())
        library = NOT_ASKABLE.get(full) or _ASKABLE.get(full)
        if library or last == "LightningCLI":
            self._signs.note(library or last)

    def _call(self, file: str, call: ast.Call, method: ast.Attribute, end: int) -> None:
        if method.attr in ("add_argument", "option"):
            words = (word.value for word in call.args if isinstance(word, ast.Constant))
            flags = [word for word in words if isinstance(word, str) and word.startswith("--")]
            is_switch = any(mark in ast.dump(call) for mark in _SWITCH_MARKS)
            self._signs.flags.update(dict.fromkeys(flags, is_switch))
        elif method.attr in _PARSE_CALLS or method.attr in _PARSE_METHODS:
            given = [*call.args[:1], *(key.value for key in call.keywords if key.arg == "args")]
            is_fixed = any(isinstance(words, (ast.List, ast.Tuple)) for words in given)
            # `options.parse_args()` of the user's own module is a function, and is followed.
            if not is_fixed and self._full_name(file, method.value) not in self._modules(file):
                self._signs.note(_PARSE_METHODS.get(method.attr, "argparse"))
                self._signs.sites.append(Site(file, call.lineno, call.end_lineno or 0, end))

    def _modules(self, file: str) -> set[str]:
        """The names in a file that stand for modules which were read."""
        stems = {os.path.splitext(os.path.basename(path))[0] for path in self._imported}
        return {full for full in self._imported[file].values() if full.split(".")[-1] in stems}

    def _full_name(self, file: str, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._full_name(file, node.value)}.{node.attr}"
        return self._imported[file].get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def _imports(self, file: str, node: ast.Import | ast.ImportFrom) -> Iterator[str]:
        """Note the names that an import binds, and give the files that it runs."""
        level, start = 0, ""
        if isinstance(node, ast.ImportFrom):
            level, start = node.level, f"{node.module}." if node.module else ""
        for alias in node.names:
            name = start + alias.name
            if alias.asname or isinstance(node, ast.ImportFrom):
                self._imported[file][alias.asname or alias.name] = name
            else:
                self._imported[file][name] = name
            parts = name.split(".")
            if level:
                folder: str | None = os.path.normpath(os.path.join(file, *[".."] * level))
            else:
                folder = self._locate(parts[0])
            if folder:
                names = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
                yield from filter(None, (module_file(folder, each) for each in names))


def _is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "'__main__'" in ast.dump(statement.test)
