"""The training and evaluation sets, in the columns that TRL expects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ftsweep.errors import InputError, Problem
from ftsweep.trainer.rows import READERS, read_rows

Dataset = Any  # datasets.Dataset, which is slow to import

_LAYOUTS = (("messages",), ("prompt", "completion"), ("text",))
ROLES = tuple(role for layout in _LAYOUTS for role in layout)


class Source(Struct, frozen=True):
    name: str
    config: str | None = None
    split: str = "train"


def load(
    source: Source, evaluation: str | None, rows: int | None, named: Mapping[str, str]
) -> tuple[Dataset, Dataset]:
    """Return (train, evaluation). `named` maps roles to the columns that the user chose.

    The held-out rows never depend on the seed, so that all trials are judged on the same ones.
    """
    if rows is not None and rows < 1:
        raise InputError("--eval_rows must be at least 1.")
    train = _open(source, named)
    if evaluation:
        held_out = _open(Source(evaluation, split=""), named)
        return train, held_out.select(range(min(rows or len(held_out), len(held_out))))
    rows = rows or max(1, min(len(train) // 10, 500))
    if rows >= len(train):
        message = f"has {len(train)} row(s), too few to hold {rows} out for evaluation"
        remedy = "Add rows, lower --eval_rows, or give --eval_dataset."
        raise InputError(Problem(message, remedy, file=source.name))
    parts = train.train_test_split(test_size=rows, seed=0, keep_in_memory=True)
    return parts["train"], parts["test"]


def choose_columns(found: Sequence[str], named: Mapping[str, str], file: str) -> dict[str, str]:
    """Map the roles of the first layout that fits to the dataset's columns."""
    layouts = [layout for layout in _LAYOUTS if set(named) <= set(layout)]
    if not layouts:
        flags = " and ".join(f"--{role}_column" for role in named)
        raise InputError(f"{flags} do not go together. Choose one kind of row.")
    by_lower_case = {column.lower(): column for column in found}
    choices = [
        {role: named.get(role, by_lower_case.get(role, role)) for role in layout}
        for layout in layouts
    ]
    for choice in choices:
        if set(choice.values()) <= set(found):
            return choice
    wanted = ", or ".join(" and ".join(map(repr, choice.values())) for choice in choices)
    raise InputError(
        Problem(
            f"needs the column {wanted}. The columns found: {', '.join(map(repr, found))}",
            "Name yours with --text_column, --prompt_column and --completion_column, "
            "or --messages_column.",
            file=file,
        )
    )


def _open(source: Source, named: Mapping[str, str]) -> Dataset:
    path = Path(source.name).expanduser()
    if path.suffix.lower() in READERS:
        return _local(path, named)
    if path.is_file():
        remedy = f"Its name must end in one of {', '.join(READERS)}."
        raise InputError(Problem("is not a kind of file that is read", remedy, file=source.name))
    return _hub(source, named)


def _local(path: Path, named: Mapping[str, str]) -> Dataset:
    rows = read_rows(path)
    if not rows:
        raise InputError(Problem("has no rows", file=str(path)))
    found = list(dict.fromkeys(column for _, row in rows for column in row))
    chosen = choose_columns(found, named, str(path))
    table: dict[str, list[Any]] = {role: [] for role in chosen}
    for number, (line, row) in enumerate(rows, 1):
        for role, column in chosen.items():
            value = row.get(column)
            if type(value) in (int, float):  # an answer such as 42
                value = str(value)
            if fault := _fault(role, value, table[role]):
                message = f"{column!r} in row {number} {fault}"
                raise InputError(Problem(message, file=str(path), line=line))
            table[role].append(value)
    from datasets import Dataset as Table

    return Table.from_dict(table)


def _fault(role: str, value: Any, earlier: list[Any]) -> str:
    """What is wrong with a cell, as the end of a sentence, or nothing."""
    if value is None:
        return "is missing"
    if earlier and type(value) is not type(earlier[0]):
        return "is not of the same kind as in row 1"
    if role != "messages" and isinstance(value, str):
        return ""
    if role == "text":
        return "must be text"
    turns = value if isinstance(value, list) else []
    if turns and all(isinstance(turn, dict) and "role" in turn for turn in turns):
        return ""
    chat = 'a list of messages such as {"role": "user", "content": "..."}'
    return f"must be {chat}" if role == "messages" else f"must be text, or {chat}"


def _hub(source: Source, named: Mapping[str, str]) -> Dataset:
    from datasets import load_dataset

    try:
        dataset = load_dataset(source.name, source.config, split=source.split or None)
    except (OSError, ValueError) as error:
        remedy = "Check --dataset, --dataset_config and --dataset_split."
        raise InputError(Problem(f"cannot be loaded: {error}", remedy, file=source.name)) from None
    if not source.split:
        split = next(name for name in ("validation", "test", *dataset) if name in dataset)
        dataset = dataset[split]
    chosen = choose_columns(dataset.column_names, named, source.name)
    renames = {column: role for role, column in chosen.items() if column != role}
    return dataset.select_columns(list(chosen.values())).rename_columns(renames)
