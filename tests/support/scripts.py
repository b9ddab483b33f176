"""A user's ordinary training script, and reading a check's problems."""

TRAINS = '\nopen("trained", "a").write(" ".join(__import__("sys").argv[1:]) + "\\n")\n'
ARGPARSE = """\
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--model_name_or_path", default="gpt2", help="What to start from")
parser.add_argument("--train_file", default="data.jsonl")
parser.add_argument("--lr", type=float, default=3e-4, help="Peak learning rate")
parser.add_argument("--batch_size", type=int, default=8, help="100%% of one step's examples")
parser.add_argument("--scheduler", choices=["linear", "cosine"], default="linear")
parser.add_argument("--decay", type=float, default=0.0, help="Shrinks the weights (L2)")
parser.add_argument("--bf16", action="store_true", help="Train in bfloat16")
parser.add_argument("--output_dir", default="out")
parser.add_argument("--resume_from_checkpoint")
args = parser.parse_args()
print({"loss": args.lr})
"""


def told(problems):
    """Each problem's code and remedy, by its field."""
    assert len({problem.field for problem in problems}) == len(problems), problems
    return {problem.field: (problem.code, problem.remedy) for problem in problems}
