"""The form's fields: which there are for a preset, in what order, and what each is for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ftsweep.form.edit_layer import Path, section_of
from ftsweep.form.field_text import Kind
from ftsweep.sweep.states import CAUSES
from ftsweep.sweep.traits import Setting

SECTIONS = (
    "Sweep",
    "Parameters",
    "Variants and rules",
    "Resources",
    "Backend",
    "Policy",
    "Search",
    "Run",
)
_FLAG = ("true", "false")


class Field(Struct, frozen=True):
    """With a `path` it is one setting. Without, `id` is a key that can be fixed or swept.

    An id that starts with `+` is a field that adds another, by name.
    """

    id: str
    label: str
    help: str
    kind: Kind = "values"
    path: Path = ()
    example: str = ""  # shown while it is empty
    options: tuple[str, ...] = ()
    section: str = ""

    @property
    def adds(self) -> bool:
        return self.id.startswith("+")

    @property
    def is_key(self) -> bool:
        return not self.path and not self.adds and self.id not in CHOSEN

    @property
    def many(self) -> bool:
        return self.kind in ("values", "list")


CHOSEN = ("backend", "--group", "--set")  # fields that Form handles by name


def _setting(
    id: str, label: str, help: str, kind: Kind = "value", example: str = "", *options: str
) -> Field:
    return Field(id, label, help, kind, tuple(id.split(".")), example, options)


def _key(id: str, label: str, help: str, kind: Kind, example: str = "", *options: str) -> Field:
    return Field(id, label, help, kind, (), example, options)


MODEL = _key("model", "Model", "A Hub name or a folder. Commas make a list.", "values", "not set")
DATASET = _key(
    "dataset", "Dataset", "A Hub name or a file. Commas make a list.", "values", "not set"
)
NAME = _setting("name", "Name", "A name that was submitted before extends that sweep.", "text")
GROUP = _key("--group", "Group", "The experiment to run. Changes go into it.", "text", "none")
SETS = _key("--set", "Overrides", "From --set, divided by ;. They beat every other value.", "text")
BACKEND = _key("backend", "Backend", "Where jobs run: a kind, or a profile.", "text", "local")
GPUS = (
    _key("resources.gpu", "GPU type", "Several types are compared.", "values", "any"),
    _key(
        "resources.gpus",
        "GPUs",
        "Per node; 0 runs on the CPU. Several are compared.",
        "values",
        "0",
    ),
)
ADD_KEY = _key(
    "+key",
    "+ parameter",
    "Type the name of a trainer's flag, then press enter.",
    "text",
    "a name, such as weight_decay",
)
ADD_VARIANT = _key(
    "+variant",
    "+ variant",
    "A named bundle of settings: type axis.name, then enter.",
    "text",
    "axis.name, such as size.small",
)
ADD_DIMENSION = _key(
    "+dimension",
    "+ dimension",
    "Type the name of a parameter to sample, then press enter.",
    "text",
    "a name, such as learning_rate",
)
ADD_VARIABLE = _key(
    "+env",
    "+ variable",
    "Type an environment variable's name, then press enter.",
    "text",
    "a name, such as WANDB_PROJECT",
)
RESOURCES = (
    _key("resources.time", "Time limit", "Such as 90m, 6h or 1d12h. It bounds the cost.", "values"),
    _key("resources.mem", "Memory", "Per node, such as 80G.", "values"),
    _key("resources.cpus", "CPUs", "Per node, such as 8 or ${{ resources.gpus * 12 }}.", "values"),
    _key("resources.nodes", "Nodes", "Each job's nodes.", "values", "1"),
)
POLICY = (
    _setting(
        "policy.max_parallel", "At once", "The most jobs that run at a time.", "value", "no limit"
    ),
    _setting(
        "policy.max_gpu_hours",
        "GPU hour budget",
        "Nothing new starts once this is spent.",
        "value",
        "no limit",
    ),
    _setting(
        "policy.canary",
        "Canary",
        "One trial goes first; the rest wait until it trains.",
        "value",
        "false",
        *_FLAG,
    ),
    _setting(
        "policy.stop.diverged",
        "Stop diverged",
        "Stop a run whose loss is not finite.",
        "value",
        "false",
        *_FLAG,
    ),
    _setting(
        "policy.stop.asha.min_steps",
        "Halving from step",
        "Stop the worse trials early, from this step on.",
        "value",
        "off",
    ),
    _setting(
        "policy.stop.asha.eta",
        "Halving keeps 1 in",
        "At each rung, this share of trials goes on.",
        "value",
        "3",
    ),
    _setting(
        "run.snapshot",
        "Freeze the code",
        "Jobs run a copy of the code as it is at submission.",
        "value",
        "false",
        *_FLAG,
    ),
    _setting(
        "metric.name",
        "Metric",
        "What ranks the trials.",
        "text",
        "eval_loss, else loss",
        "eval_loss",
        "loss",
    ),
    _setting(
        "metric.goal",
        "Goal",
        "Whether lower or higher is better.",
        "value",
        "from its name",
        "min",
        "max",
    ),
)
SEARCH = (
    _setting(
        "search.method",
        "Method",
        "random draws all trials now; tpe learns from results.",
        "value",
        "off",
        "random",
        "tpe",
    ),
    _setting("search.trials", "Draws", "How many to sample. Other lists multiply them.", "value"),
    _setting("search.seed", "Seed", "The same seed gives the same draws.", "value", "0"),
)
RUN = (
    _key("run.command", "Command", "The training command. Parameters are added to it.", "text"),
    _key(
        "run.launcher",
        "Launcher",
        "What starts one process per GPU.",
        "values",
        "none",
        "none",
        "torchrun",
        "torch-launch",
        "deepspeed",
        "accelerate",
    ),
    _key(
        "run.flags",
        "Flag style",
        "space: --k v, equals: --k=v, dashed: --k-name=v, bare: k=v.",
        "values",
        "space",
        "space",
        "equals",
        "dashed",
        "bare",
        "none",
    ),
    _key(
        "run.switches",
        "Switches",
        "Parameters that give --k when true and nothing when false.",
        "list",
    ),
    _key(
        "run.rename", "Rename", "Flags with other names, such as model=model_name_or_path.", "pairs"
    ),
    _key(
        "run.config", "Config file", "A base file that parameters patch, in place of flags.", "text"
    ),
    _key("run.setup", "Set-up", "Shell that runs first, such as module load cuda.", "text"),
    _key(
        "run.resume", "To resume", "Parameters added when an attempt finds a checkpoint.", "pairs"
    ),
    _setting(
        "output", "Output folder", "Each trial gets <folder>/<sweep>/<trial>/.", "text", "runs"
    ),
    _setting(
        "trial_name",
        "Trial name",
        "A template, such as lr${{ learning_rate }}.",
        "text",
        "from the values that vary",
    ),
    _setting("description", "Description", "Shown in the list of presets.", "text"),
)
_KINDS: dict[str, Kind] = {"list": "list", "map": "pairs", "mounts": "list"}


def backend_field(setting: Setting) -> Field:
    options = _FLAG if setting.type == "bool" else setting.choices
    help = setting.help.rstrip(".") + (", as name=value." if setting.type == "map" else ".")
    kind = _KINDS.get(setting.type, "values")
    return Field(f"backend.{setting.name}", setting.name, help, kind, options=options)


def key_field(key: str) -> Field:
    help = "Such as 1e-5, 3e-5 or range(1, 5) or logspace(1e-5, 1e-3, 5). null omits it."
    if section_of(key) != "params":
        help = "One value, or several with commas to compare them."
    return Field(key, key, help)


def variant_field(axis: str, name: str) -> Field:
    help = f"What this choice of {axis} sets, as name=value. Empty removes it."
    path = ("variants", axis, name)
    return Field(".".join(path), f"{axis}.{name}", help, "pairs", path, "name=value, name=value")


def dimension_field(key: str) -> Field:
    help = "A range such as 1e-5 to 1e-3 log, or values such as 8, 16, 32."
    return Field(f"search.space.{key}", key, help, "dimension", ("search", "space", key))


def rule_fields(index: int) -> Iterator[Field]:
    path, id = ("rules", index), f"rules.{index + 1}"
    help = "Such as model=*11b* or learning_rate > 2e-5. Start with else to chain rules."
    yield Field(f"{id}.when", "When", help, "when", path, "a condition; empty is always")
    help = "Such as resources.gpus=8, bf16=null, or skip to leave those trials out."
    yield Field(f"{id}.set", "  then", help, "then", path, "name=value, or skip")


def retry_fields(index: int, used: bool) -> Iterator[Field]:
    rows: Iterable[tuple[str, str, str, Kind, str, tuple[str, ...]]] = (
        (
            "cause",
            "Retry on",
            "The failures to try again after.",
            "list",
            "any" if used else "off",
            tuple(CAUSES),
        ),
        ("times", "  times", "The most retries of one trial.", "value", "1", ()),
        ("set", "  changing", "Such as batch_size=${{ batch_size // 2 }}.", "pairs", "nothing", ()),
        (
            "resume",
            "  resuming",
            "Whether to go on from the newest checkpoint.",
            "value",
            "true",
            _FLAG,
        ),
    )
    for name, label, help, kind, example, options in rows:
        if used or name == "cause":
            path = ("policy", "retry", index, name)
            yield Field(
                f"policy.retry.{index + 1}.{name}", label, help, kind, path, example, options
            )
