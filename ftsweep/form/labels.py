"""What the form calls each key of the schema, and where it shows it.

A key needs no entry here. Without one it is labelled with its name, and comes last in the section
of its first part. Its type, choices, default and help always come from `language/schema.py`.
"""

from __future__ import annotations

import re

from msgspec import Struct

from ftsweep.form.field_text import Kind
from ftsweep.sweep.states import CAUSES

SWEEP = "Sweep"
PARAMETERS = "Parameters"
VARIANTS = "Variants and rules"
RESOURCES = "Resources"
BACKEND = "Backend"
POLICY = "Policy"
SEARCH = "Search"
RUN = "Run"
# The sections that share a tab with the one before them, or whose tab has a shorter name.
_TABS = {PARAMETERS: SWEEP, VARIANTS: "Variants", BACKEND: RESOURCES}


class Label(Struct, frozen=True):
    text: str
    example: str = ""  # shown while the field is empty, in place of the schema's default
    tip: str = ""  # follows the schema's help, and is about the form alone
    kind: Kind | None = None  # where the schema's type misleads
    options: tuple[str, ...] = ()  # suggestions, for a key that takes any text


# By section, in the order shown.
LABELS: dict[str, dict[str, Label]] = {
    SWEEP: {
        "run.command": Label("Command", example="such as python train.py"),
        "resources.gpu": Label("GPU type", example="any", tip="Several types are compared."),
        "resources.gpus": Label("GPUs", tip="Several are compared."),
        "resources.time": Label("Time limit", example="none", tip="It bounds the cost."),
        "name": Label("Name"),
    },
    RESOURCES: {
        "resources.mem": Label("Memory"),
        "resources.cpus": Label("CPUs"),
        "resources.fair_share": Label("Fair share"),
        "resources.nodes": Label("Nodes"),
    },
    POLICY: {
        "policy.max_parallel": Label("At once", example="no limit"),
        "policy.max_gpu_hours": Label("GPU hour budget", example="no limit"),
        "policy.canary": Label("Canary"),
        "policy.stop.diverged": Label("Stop diverged"),
        "policy.stop.asha.min_steps": Label("Halving from step", example="off"),
        "policy.stop.asha.eta": Label("Halving keeps 1 in"),
        "policy.stop.silent": Label("Stop silent after", example="never"),
        "notify.events": Label("Notices of", example="done, failure, needs_you"),
        "notify.command": Label("Notice command"),
        "notify.webhook_env": Label("Webhook variable", example="such as SLACK_WEBHOOK_URL"),
        "run.snapshot": Label("Freeze the code"),
        "metric.name": Label(
            "Metric", example="eval_loss, else loss", options=("eval_loss", "loss")
        ),
        "metric.goal": Label("Goal", example="from its name"),
        "metric.patterns": Label("Metric patterns"),
    },
    SEARCH: {
        "search.method": Label("Method", example="off"),
        "search.trials": Label("Draws"),
        "search.seed": Label("Seed"),
        "search.startup": Label("Random at first"),
    },
    RUN: {
        "run.launcher": Label("Launcher"),
        "run.launcher_args": Label("  its arguments"),
        "run.wrapper": Label("Wrapper", example="such as apptainer exec --nv lab.sif"),
        "run.flags": Label("Flag style"),
        "run.check": Label("Check first"),
        "run.switches": Label("Switches"),
        "run.rename": Label("Rename", tip="Such as model=model_name_or_path."),
        "run.config": Label("Config file", kind="text"),
        "run.setup": Label("Set-up", kind="text"),
        "run.python": Label("Python"),
        "run.workdir": Label("Working folder"),
        "run.checkpoints": Label("Checkpoints"),
        "run.resume": Label("To resume"),
        "run.auto_resume": Label("Resumes itself"),
        "run.warning": Label("Time warning", tip="Such as signal=TERM, before=5m."),
        "output": Label("Output folder"),
        "trial_name": Label("Trial name", example="from the values that vary"),
        "description": Label("Description"),
    },
}
RETRY_LABELS = {
    "cause": Label("Retry on", example="any", options=tuple(CAUSES)),
    "times": Label("  times"),
    "set": Label("  changing", example="nothing", tip="Such as batch_size=${{ batch_size // 2 }}."),
    "resume": Label("  resuming"),
}


# A dotted key on its own. In a formula, a K=V change, a path or quotes it is the user's own text.
_KEY_IN_PROSE = re.compile(
    r"""\$\{\{.*?\}\}|(?<![\w./'"`=-])([a-z]+(?:\.[a-z_]+)+)(?![\w/='"`]|\.\w| *[<>=!]=? )"""
)


def tab_of(section: str) -> str:
    return _TABS.get(section, section)


def in_form_words(message: str) -> str:
    """A message with each preset key that it names replaced by that field's label."""
    known = {key: label for section in LABELS.values() for key, label in section.items()}

    def relabel(match: re.Match[str]) -> str:
        label = known.get(match[1])
        return f"“{label.text}”" if label and not label.text.startswith(" ") else match[0]

    return _KEY_IN_PROSE.sub(relabel, message)


def section_for(path: tuple[str, ...], has_entries: bool) -> str:
    """The section of a key that has no label. A new part of the preset gets one of its own."""
    if len(path) == 1 and not has_entries:
        return RUN
    return POLICY if path[0] == "metric" else label_for(path[:1]).text


def label_for(path: tuple[str, ...]) -> Label:
    """The label of a key that has none: `policy.stop.silent` is "Stop silent"."""
    return Label(" ".join(path[1:] or path).replace("_", " ").capitalize())
