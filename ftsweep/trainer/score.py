"""Scores a checkpoint by the share of held-out rows that it answers exactly."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from ftsweep.errors import FtsweepError, InputError, Problem
from ftsweep.trainer import data, extra

_BATCH = 16


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        prog="python -m ftsweep.trainer.score",
        description="Let a checkpoint answer the rows that ftsweep.trainer holds out.",
        allow_abbrev=False,
    )
    flags.add_argument("--checkpoint", required=True, help="a LoRA adapter's folder, or a model's")
    flags.add_argument(
        "--params", required=True, help="the trainer's, as YAML: ${{ params }} in a preset"
    )
    return flags


def held_out_rows(text: str) -> data.Dataset:
    """The rows that the trainer did not train on, given its parameters."""
    try:
        params = yaml.safe_load(text)
    except yaml.YAMLError:
        params = None
    if not isinstance(params, dict) or not params.get("dataset"):
        raise InputError("--params needs a mapping with a dataset, such as {dataset: rows.jsonl}.")
    given = {key: str(value) for key, value in params.items() if value is not None}
    source = data.Source(
        given["dataset"], given.get("dataset_config"), given.get("dataset_split", "train")
    )
    named = {role: given[key] for role in data.ROLES if (key := f"{role}_column") in given}
    rows = int(given["eval_rows"]) if "eval_rows" in given else None
    return data.load(source, given.get("eval_dataset"), rows, named)[1]


def question_and_answer(row: Mapping[str, Any], tokenizer: Any) -> tuple[str, str]:
    """The answer is a row's completion, a chat's last message, or a text's last word."""
    if "text" in row:
        question, _, answer = row["text"].rstrip().rpartition(" ")
        return question or tokenizer.eos_token, answer
    if isinstance(row.get("prompt"), str):
        return row["prompt"], row["completion"]
    *turns, last = row.get("messages") or [*row["prompt"], *row["completion"]]
    question = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    return question, last["content"]


def replies(
    model: Any, tokenizer: Any, pairs: Sequence[tuple[str, str]], is_chat: bool
) -> Iterator[str]:
    """The model's most likely continuation of each question. A chat has its special tokens."""
    for start in range(0, len(pairs), _BATCH):
        questions, answers = zip(*pairs[start : start + _BATCH], strict=True)
        asked = tokenizer(
            list(questions), return_tensors="pt", padding=True, add_special_tokens=not is_chat
        ).to(model.device)
        longest = max(map(len, tokenizer(list(answers))["input_ids"]))
        written = model.generate(
            **asked,
            max_new_tokens=longest + 2,
            do_sample=False,
            pad_token_id=tokenizer.pad_token_id,
        )
        new = written[:, asked["input_ids"].shape[1] :]
        yield from tokenizer.batch_decode(new, skip_special_tokens=True)


def _load(checkpoint: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    gpu = torch.cuda.is_available()
    try:
        tokenizer = AutoTokenizer.from_pretrained(checkpoint, padding_side="left")
        model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype="auto" if gpu else "float32")
    except (OSError, ValueError) as error:
        raise InputError(Problem(f"cannot be loaded: {error}", file=checkpoint)) from None
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model.to("cuda" if gpu else "cpu").eval(), tokenizer


def score(options: argparse.Namespace) -> None:
    if advice := extra.missing():
        raise InputError(advice)
    rows = held_out_rows(options.params)
    model, tokenizer = _load(options.checkpoint)
    pairs = [question_and_answer(row, tokenizer) for row in rows]
    is_chat = not isinstance(rows[0].get("text", rows[0].get("prompt")), str)
    written, right = replies(model, tokenizer, pairs, is_chat), 0
    for (question, answer), reply in zip(pairs, written, strict=True):
        is_right = reply.split() == answer.split()
        right += is_right
        verdict = "right" if is_right else f"wrong, not {answer.strip()!r}"
        print(f"{question!r} -> {reply.strip()!r} ({verdict})")
    print(json.dumps({"exact_match": right / len(pairs)}))


def main() -> None:
    try:
        score(parser().parse_args())
    except FtsweepError as error:
        print(f"ftsweep.trainer.score: error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
