"""Catching the script at its parser, and stopping it wherever else it would go on to train."""

from __future__ import annotations

import argparse
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, NoReturn

from .argparse_parsers import Argparse, Jsonargparse, Refused, trl_launcher_flags
from .click_parser import Click
from .questions import HELP, Parser, Words
from .signs import NOT_ASKABLE, Site

_OTHER_LIBRARIES = {name.partition(".")[0]: title for name, title in NOT_ASKABLE.items()}
_STARTS_WORK = {
    *("os.remove", "os.rename", "shutil.rmtree"),
    *("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.posix_spawn"),
}


class Caught:
    """A parser, with what is known of the way to it."""

    def __init__(self, parser: Parser, words: Words, earlier: Sequence[Argparse]) -> None:
        self.parser = parser
        self.words = words  # those that reached it: the script may have taken some for itself
        self.earlier = earlier  # parsers that took their part of the words before it
        self.passes_on: list[str] = []  # flags that the script hands to another program
        self.is_first_stage = False  # it refused the words, so the main parser was not reached


class Catcher:
    """Calls `found` at the script's parser, or `stop` with the reason. Neither returns."""

    def __init__(
        self,
        sites: Sequence[Site],
        preferred: Words,
        found: Callable[[Caught], NoReturn],
        stop: Callable[[str], NoReturn],
    ) -> None:
        self._sites, self._unvisited, self._preferred = sites, set(sites), preferred
        self._found, self._stop = found, stop
        self._earlier: list[Argparse] = []
        self._is_armed = True
        self.read: list[str] = []  # the files and folders that the script read on its way

    def install(self) -> None:
        self._wrap(argparse.ArgumentParser, "parse_known_args", self._argparse)
        self._wrap(argparse.ArgumentParser, "parse_known_intermixed_args", self._argparse)
        hooks: dict[str, Callable[[Any], None]] = {
            "jsonargparse": lambda m: self._wrap(
                m.ArgumentParser, "parse_args", self._jsonargparse
            ),
            "click": lambda m: self._wrap(m.Command, "main", self._click),
            "transformers.hf_argparser": lambda m: self._forbid(
                m.HfArgumentParser, "parse_dict", "it reads a config file, and not its flags"
            ),
            "torch.autograd": lambda m: self._forbid(m, "backward", "it began to train"),
            "torch.optim.optimizer": lambda m: self._forbid(
                m.Optimizer, "__init__", "it made an optimizer before it read its arguments"
            ),
        }
        sys.meta_path.insert(0, _AfterImport(hooks))
        sys.addaudithook(self._audit)

    def _wrap(self, holder: Any, name: str, hook: Callable[..., Any]) -> None:
        original = getattr(holder, name)

        def wrapped(*args: Any, **options: Any) -> Any:
            return (
                hook(original, *args, **options) if self._is_armed else original(*args, **options)
            )

        setattr(holder, name, wrapped)

    def _forbid(self, holder: Any, name: str, reason: str) -> None:
        self._wrap(holder, name, lambda *_, **__: self._end(reason))

    def _end(self, reason: str) -> NoReturn:
        self._is_armed = False
        self._stop(reason)

    def _catch(self, parser: Parser, words: Words, **facts: Any) -> NoReturn:
        caught = Caught(parser, words, self._earlier)
        vars(caught).update(facts)
        self._found(caught)

    def _words(self, args: Any) -> list[str] | None:
        """The command line without our `--help`, or None if these are other words.

        A call from the script's last known place with other words means that it ignores ours.
        """
        words = list(sys.argv[1:] if args is None else args)
        self._unvisited -= set(self._sites_on_stack())
        if HELP in words:
            self._is_armed = False
            return [word for word in words if word != HELP]
        if self._sites_on_stack() and not self._unvisited:
            self._end("its parser is not given the command line")
        return None

    def _sites_on_stack(self) -> list[Site]:
        lines = [(os.path.abspath(f.f_code.co_filename), f.f_lineno) for f in _frames()]
        return [
            s for s in self._sites if any(f == s.file and s.first <= n <= s.last for f, n in lines)
        ]

    def _click(
        self, original: Any, command: Any, args: Any = None, *rest: Any, **options: Any
    ) -> Any:
        if (words := self._words(args)) is None:
            self._end("its click command is not given the command line")
        self._catch(Click(command, words, self._preferred), words)

    def _jsonargparse(
        self, original: Any, root: Any, args: Any = None, *rest: Any, **options: Any
    ) -> Any:
        if (words := self._words(args)) is not None:
            self._catch(Jsonargparse(root, words, self._preferred), words)
        if any(frame.f_code.co_name in ("parse_arguments", "auto_cli") for frame in _frames(4)):
            self._end("its parser is not given the command line")
        return original(root, args, *rest, **options)

    def _argparse(self, original: Any, root: Any, args: Any = None, namespace: Any = None) -> Any:
        callers = list(_frames(5))
        for frame in callers:
            if title := _OTHER_LIBRARIES.get(frame.f_globals.get("__name__", "").split(".")[0]):
                self._end(f"it uses {title}, whose arguments cannot be checked")
        if (words := self._words(args)) is None:
            return original(root, args, namespace)
        parser = Argparse(root, words, self._preferred)
        parser.takes_leftovers = not any(_refuses_leftovers(frame, root) for frame in callers)
        if not parser.takes_leftovers or self._is_last(parser):
            for_trl = any(f.f_globals.get("__name__", "").startswith("trl.cli") for f in callers)
            if for_trl and parser.library == "TrlParser":
                parser.takes_leftovers = False
                self._catch(parser, words, passes_on=trl_launcher_flags())
            self._catch(parser, words)
        try:
            with parser.tamed(whole=True):
                namespace, left_over = original(root, words, namespace)
        except (Refused, argparse.ArgumentError):
            self._catch(parser, words, is_first_stage=True)
        parser.freeze()
        self._earlier.append(parser)
        self._is_armed = True
        return namespace, [*left_over, HELP]

    def _is_last(self, parser: Argparse) -> bool:
        """Whether a parser that takes leftovers is the script's main one, and no first stage."""
        if parser.library != "argparse":
            return True
        if parser.subcommand and not parser.chain[-1]._actions:  # it only picks the subcommand
            return False
        files = {site.file for site in self._sites_on_stack()}
        if _is_importing() and any(later.file not in files for later in self._unvisited):
            return False  # a module takes its own flags as it is imported
        if HELP in parser.chain[-1]._option_string_actions:  # so `--help` itself would stop here
            return not any(
                later.file == site.file and site.last < later.first <= site.function_end
                for site in self._sites_on_stack()
                for later in self._unvisited
            )
        return not self._unvisited

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        """No file or process is touched after a first stage, or once the parser was gone round."""
        if not self._is_armed:
            return
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if event in ("open", "os.listdir", "os.scandir") and not writes:
            if isinstance(details[0], (str, os.PathLike)):
                self.read.append(os.path.abspath(details[0]))
            return
        works = not str(details[0]).startswith("/dev/") if writes else event in _STARTS_WORK
        if not works or _is_importing():
            return
        if self._earlier:
            self._end("it began its work before it reached its main parser")
        if self._unvisited and all(map(_is_passed, self._unvisited)):
            self._end("it went round its parser, and began its work")


def _is_importing() -> bool:
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame in _frames())


def _is_passed(site: Site) -> bool:
    """Whether the function or module that holds a site is running a later line."""
    return any(
        frame.f_code.co_firstlineno <= site.first <= site.last < frame.f_lineno <= site.function_end
        and os.path.abspath(frame.f_code.co_filename) == site.file
        for frame in _frames()
    )


def _frames(most: int = 1000) -> Iterator[FrameType]:
    """The callers that are not in this module, the nearest first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and most:
        if frame.f_globals is not globals():
            most -= 1
            yield frame
        frame = frame.f_back


def _refuses_leftovers(frame: FrameType, parser: argparse.ArgumentParser) -> bool:
    name, variables = frame.f_code.co_name, frame.f_locals
    if variables.get("self") is not parser:
        return False
    if name == "parse_args_into_dataclasses":
        return not variables.get("return_remaining_strings")
    return name in ("parse_args", "parse_intermixed_args")


class _AfterImport(importlib.abc.MetaPathFinder):
    """Calls a module's hook once the script has imported it. The probe imports none itself."""

    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self._hooks = hooks
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._hooks or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding.remove(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_hook(module: Any) -> None:
                execute(module)
                if module.__name__ == name:  # a loader can serve several
                    self._hooks[name](module)

            spec.loader.exec_module = execute_and_hook
        return spec
