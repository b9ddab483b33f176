"""The bundled trainer's command line: `python -m ftsweep.trainer`."""

from __future__ import annotations

import argparse
import sys

from ftsweep.errors import FtsweepError, InputError
from ftsweep.trainer import data, extra


def boolean(text: str) -> bool:
    """Read `true` or `false`. argparse shows this function's name for anything else."""
    if text.lower() not in ("true", "false"):
        raise ValueError(text)
    return text.lower() == "true"


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        prog="python -m ftsweep.trainer",
        description="Fine-tune a causal language model with TRL's SFTTrainer.",
        epilog="Every field of TRL's SFTConfig is a flag too: --output_dir, --learning_rate, "
        "--max_steps, --num_train_epochs, --seed, --resume_from_checkpoint and the rest.",
        allow_abbrev=False,
    )
    add = flags.add_argument
    add("--model", required=True, help="a Hub name or a folder")
    add("--dataset", required=True, help="a Hub name, or a JSONL, JSON, CSV or text file")
    add("--dataset_config", help="the configuration of a Hub dataset that has several")
    add("--dataset_split", default="train", help="the Hub split to train on (default: train)")
    add("--eval_dataset", help="what to evaluate on (default: rows held out from --dataset)")
    add("--eval_rows", type=int, help="how many to evaluate on (default: a tenth, at most 500)")
    add("--text_column", help="the column of whole texts")
    add("--prompt_column", help="the column of prompts")
    add("--completion_column", help="the column of completions")
    add("--messages_column", help="the column of chat messages")
    add("--lora", type=boolean, nargs="?", const=True, default=True, help="false trains in full")
    add("--lora_r", type=int, default=16, help="LoRA's rank (default: 16)")
    add("--lora_alpha", type=float, help="LoRA's scale (default: twice the rank)")
    add("--lora_dropout", type=float, default=0.0)
    add("--lora_targets", nargs="+", help="module names (default: every linear layer)")
    add("--local-rank", "--local_rank", help=argparse.SUPPRESS)  # from torch.distributed.launch
    return flags


def main() -> None:
    options, rest = parser().parse_known_args()
    try:
        if advice := extra.missing():
            raise InputError(advice)
        named = {role: getattr(options, f"{role}_column") for role in data.ROLES}
        train, held_out = data.load(
            data.Source(options.dataset, options.dataset_config, options.dataset_split),
            options.eval_dataset,
            options.eval_rows,
            {role: column for role, column in named.items() if column},
        )
        from ftsweep.trainer.sft import fine_tune  # seconds of imports, so bad data is told first

        fine_tune(options, rest, train, held_out)
    except FtsweepError as error:
        print(f"ftsweep.trainer: error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
