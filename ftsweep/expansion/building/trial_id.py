"""A trial's id: the hash of one `key=value` line for each setting that can change its result.

Users rely on ids staying the same, so what these functions write never changes. A new setting adds
a line only when it is used. The lines come in this order: the backend's settings, variables,
labels, resources, parameters by name, the command's own words, and the rest of `run`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any

from ftsweep.errors import InputError
from ftsweep.expansion.building.flags import Flag
from ftsweep.language.expressions.canonical import canonical, symbol
from ftsweep.language.expressions.symbolic import known
from ftsweep.language.syntax.yaml_io import load_yaml
from ftsweep.sweep.traits import Setting
from ftsweep.sweep.trial import Resources


def id_of(shared: str, own: Iterable[str]) -> str:
    """The id, given `shared_lines` and then the parameters' lines and `command_lines`."""
    return sha256((shared + "".join(own)).encode()).hexdigest()[:16]


def shared_lines(backend: str, variables: str, labels: Mapping[str, str], resources: str) -> str:
    """The lines that come before the parameters, and that many trials have in common."""
    return f"{backend}{variables}{_sorted_lines('labels', labels)}{resources}"


def backend_lines(settings: Mapping[str, tuple[Setting, Any]], files: Mapping[str, str]) -> str:
    """The settings that the backend marks as part of the identity, unless at their default.

    `settings` has each one's declaration and value by dotted name. `files` has texts by path.
    """
    counted = {}
    for name, (setting, value) in settings.items():
        if setting.type == "file":
            value = _file_digest(files[value])
        elif setting.type == "mounts" and isinstance(value, list):
            value = sorted(value, key=canonical)
        if setting.identity and value not in (setting.default, []):
            counted[name] = value
    return _sorted_lines("backend", counted)


def variable_lines(variables: Mapping[str, Any]) -> str:
    return _sorted_lines("env", {name: symbol(value) for name, value in variables.items()})


def resources_line(resources: Resources) -> str:
    """Time, memory and CPUs are left out, so that asking for more runs the same trial again."""
    gpu = resources.gpu and resources.gpu.lower()
    return _line("resources", [gpu, resources.gpus, resources.nodes])


def parameter_line(name: str, flag: Flag, value: Any, null_counts: bool) -> str:
    """`null_counts` where a null takes the key out of a base config or a request."""
    if value is None and not null_counts:
        return ""
    renamed = f">{flag.name}" if flag.name != name else ""
    switch = "!" if flag.switch and isinstance(known(value), bool) else ""
    return _line(f"params.{name}{renamed}{switch}", value)


def run_lines(run: Mapping[str, Any], flags: str, config: str | None, adds_words: bool) -> str:
    """The keys of `run`, other than the command, that are not at their default.

    `config` is from `config_digest`. `adds_words` says that a launcher or an interpreter is put
    before the command, without which `python` has no effect.
    """
    counted = {"config": config, "setup": run.get("setup"), "workdir": run.get("workdir")}
    if flags != "space":
        counted["flags"] = flags
    if run["launcher"] != "none":
        counted["launcher"] = [run["launcher"], *map(symbol, run.get("launcher_args", ()))]
    counted["wrapper"] = list(map(symbol, run.get("wrapper", ())))
    if adds_words and run.get("python") != "python3":
        counted["python"] = run.get("python")
    return _sorted_lines("run", {name: value for name, value in counted.items() if value})


def command_lines(words: Sequence[Any], run: str) -> str:
    """The command's words that no parameter replaces, and then `run_lines`."""
    return (_line("run.command", [symbol(word) for word in words]) if words else "") + run


def config_digest(data: Any) -> str:
    """A base config's hash, which ignores its comments, layout and key order."""
    return _digest(canonical(data))


@functools.lru_cache(maxsize=16)
def _file_digest(text: str) -> str:
    try:
        return config_digest(load_yaml(text))
    except InputError:  # a backend's file need not be YAML
        return _digest(text)


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def _sorted_lines(section: str, values: Mapping[str, Any]) -> str:
    return "".join(_line(f"{section}.{name}", values[name]) for name in sorted(values))


def _line(key: str, value: Any) -> str:
    return f"{key}={canonical(value)}\n"
