"""The frozen values that the API returns."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class PlannedTrial:
    """What would run. The fields are those of `preview --format json`, and `command`."""

    id: str
    name: str
    params: dict[str, Any]
    labels: dict[str, str]
    resources: dict[str, Any]
    argv: list[str]
    env: dict[str, str]
    config: str | None
    request: Any
    dir: str
    command: str


@dataclass(frozen=True)
class Trial:
    """How a trial stands. The fields are those of `status --json`."""

    id: str
    name: str
    params: dict[str, Any]
    labels: dict[str, str]
    state: str
    cause: str | None
    diverged: bool
    attempt: int
    job_id: str | None
    exit_code: int | None
    metrics: dict[str, float]
    dir: str
    checkpoints: list[str]
    best_checkpoint: str | None = None
    step: int | None = None
    step_is_counted: bool = False
    evaluations: list[dict[str, Any]] = field(default_factory=list)
    node: str | None = None
    gpu_model: str | None = None
    gpu_mismatch: bool = False
    user_note: str = ""


@dataclass(frozen=True)
class Check:
    """What the script's own parser said. The fields are those of `check --json`."""

    outcome: str  # accepted, refused or not_checked
    parser: str | None
    arguments: int
    refusals: list[dict[str, Any]]
    warnings: list[dict[str, Any]]
    unchecked: list[dict[str, Any]]


def fields_of(kind: type[PlannedTrial | Trial], values: dict[str, Any]) -> dict[str, Any]:
    """The values that are fields of `kind`: the JSON has more."""
    return {each.name: values[each.name] for each in fields(kind)}
