"""A base TOML, YAML or JSON config, and the copy of it that a trial's parameters patch."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from ftsweep.errors import Place, refuse
from ftsweep.expansion.building import trial_id
from ftsweep.language.syntax.toml_io import load_toml
from ftsweep.language.syntax.yaml_io import Document, dump_yaml
from ftsweep.language.values import plain

_FORMATS = {".toml": "toml", ".yaml": "yaml", ".yml": "yaml", ".json": "json"}


class BaseConfig:
    """The file that `run.config` names. With no `text` it is missing, and patches as if empty."""

    def __init__(self, path: str, text: str | None) -> None:
        self.path, self.missing = path, text is None
        self.suffix = os.path.splitext(path)[1].lower()
        if self.suffix not in _FORMATS:
            raise refuse(
                f"the format of {path} is not known", "End its name with .toml, .yaml or .json."
            )
        self.format = _FORMATS[self.suffix]
        self.data: dict[Any, Any] = self._load(text) if text and text.strip() else {}
        if not isinstance(self.data, dict):
            raise Place(file=path).error("a base config must be a mapping", "Write key: value.")
        self.digest = trial_id.config_digest(self.data)

    def _load(self, text: str) -> Any:
        if self.format == "toml":
            return load_toml(text, self.path)
        if self.format == "yaml":
            return Document(text, self.path, verbatim=True).data or {}
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            place = Place(file=self.path, line=getattr(error, "lineno", 0))
            reason = getattr(error, "msg", "it is too large or too deep")
            raise place.error(f"not valid JSON: {reason}", "Correct it.") from None

    def has(self, path: str) -> bool:
        """Whether a dotted path leads to a key or a list item."""
        node: Any = self.data
        while path:
            step, path = _step(node, path)
            if not (step in node if isinstance(node, dict) else isinstance(step, int)):
                return False
            node = node[step]
        return True

    def paths(self) -> list[str]:
        """The dotted paths of its sections and keys, for suggestions. It stops at about 5,000."""
        found: list[str] = []
        waiting = [("", self.data)]
        while waiting and len(found) < 5000:
            prefix, node = waiting.pop()
            found += [f"{prefix}{key}" for key in node]
            waiting += [(f"{prefix}{k}.", v) for k, v in node.items() if isinstance(v, dict)]
        return found

    def patched(self, changes: Mapping[str, Any]) -> str:
        """The file's text with values set by dotted path. None removes a key."""
        data = self.data
        for path, value in changes.items():
            if value is not None or self.has(path):
                data = _patch(data, path, plain(value), path)
        if self.format == "yaml":
            return dump_yaml(data)
        if self.format == "json":
            return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
        import tomli_w

        try:
            return tomli_w.dumps(data)
        except TypeError:
            raise refuse("TOML cannot hold a null inside a list", "Remove it.") from None


def _step(node: Any, path: str) -> tuple[Any, str]:
    """The first key or index on a path, and the rest. A key may itself have dots in it."""
    first, _, rest = path.partition(".")
    if isinstance(node, list) and first.isascii() and first.isdigit() and int(first) < len(node):
        return int(first), rest
    if isinstance(node, dict):
        fitting = [key for key in node if (path + ".").startswith(f"{key}.")]
        if fitting:
            key = max(fitting, key=lambda found: len(str(found)))
            return key, path[len(str(key)) + 1 :]
    return first, rest


def _patch(node: Any, path: str, value: Any, whole: str) -> Any:
    """A copy of `node` with the value set, so that neither the base nor an alias of it changes."""
    node = {} if node is None else node
    step, rest = _step(node, path)
    if not isinstance(node, dict) and not isinstance(step, int):
        above = whole[: -len(path) - 1]
        what, other_way = "a single value", ""
        if isinstance(node, list):
            what, other_way = f"a list of {len(node)}", ", or an item by its number from 0"
        raise refuse(
            f"{whole} cannot be set, because {above} is {what} in the base config",
            f"Set {above} as a whole{other_way}.",
        )
    node = node.copy()
    if rest:
        inner = node.get(step) if isinstance(node, dict) else node[step]
        node[step] = _patch(inner, rest, value, whole)
    elif value is None:
        del node[step]
    else:
        node[step] = value
    return node
