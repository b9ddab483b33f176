"""What the runner is told about a job. backends/runner_spec.py writes it, as JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

if TYPE_CHECKING:  # a node's Python may be 3.9
    from typing import NotRequired


class Scheduler(NamedTuple):
    """What a scheduler tells a job through its environment, and how it reaches several nodes."""

    # Ways to spell the job's id. The first whose variables are all set counts, joined with "_".
    job_id: Sequence[Sequence[str]] = ()
    restart_count: str = ""  # the variable that counts requeues
    node_rank: str = ""  # the variable that numbers a job's nodes from 0
    # Put before a command, this runs it once on each node, with the caller's environment.
    # $NAME stands for a variable, and a word with an unset one is left out.
    on_every_node: Sequence[str] = ()
    end_time: str = ""  # the variable that has the Unix time of the job's limit, if it is set
    warning_signal: int = 0  # what the scheduler was asked to send the runner before that limit
    # This queues the script on its input as a small job, which starts once the caller's has ended.
    # It should also wait $DELAY seconds from now.
    after_this_job: Sequence[str] = ()

    def job_id_in(self, env: Mapping[str, str]) -> str | None:
        """None if this scheduler did not start the process that has this environment."""
        for names in self.job_id:
            if all(env.get(name) for name in names):
                return "_".join(env[name] for name in names)
        return None


def slurm(nodes: int) -> Scheduler:
    """Slurm's conventions, which are also assumed where an adapter or a spec names none."""
    srun = (
        "srun",
        f"--nodes={nodes}",
        f"--ntasks={nodes}",
        "--ntasks-per-node=1",
        "--cpus-per-task=$SLURM_CPUS_PER_TASK",  # srun does not always inherit it
        "--kill-on-bad-exit=1",
        "--export=ALL",
    )
    return Scheduler(
        job_id=(("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"), ("SLURM_JOB_ID",)),
        restart_count="SLURM_RESTART_COUNT",
        node_rank="SLURM_NODEID",
        on_every_node=srun if nodes > 1 else (),
        end_time="SLURM_JOB_END_TIME",  # from 23.02
    )


class Resume(TypedDict):
    """What replaces the command and the config when the attempt finds a checkpoint."""

    argv: Sequence[str]
    config: str | None


class TimeWarning(TypedDict):
    """The trainer gets `signal` when `before` of its `limit` seconds are left."""

    signal: str
    before: float
    limit: float


class Ticks(TypedDict):
    """How a job ticks its sweep; see ticks.py."""

    folder: str
    owner: str  # whose secrets the job has, as for a background process
    window: float  # seconds
    canary: bool  # other trials wait until it is seen to train


class Spec(TypedDict):
    """One job. The fields without a comment are its trial's."""

    records: str  # the path that the attempt's files start with
    attempt: int  # its number
    fresh: bool  # the folder of the attempt before is set aside
    workdir: str
    dir: str
    argv: Sequence[str]
    env: dict[str, str]
    unset: Sequence[str]
    setup: str
    config: str | None
    config_path: str | None
    resume: Resume | None
    checkpoints: str
    nodes: int
    seconds: float | None  # a time limit for the runner to enforce, where no scheduler does
    kill: float  # seconds between SIGTERM and SIGKILL
    lost: float  # seconds without a heartbeat before the job may be given up
    log_dir: NotRequired[str]  # where the log goes instead; it may name variables
    after: NotRequired[Sequence[str]]  # the `records` of earlier attempts that may still be running
    gpus: NotRequired[int]  # on each node
    srun_words: NotRequired[int]  # at the start of `argv`; they start a task for each GPU
    warning: NotRequired[TimeWarning | None]
    silent: NotRequired[float | None]  # seconds without a sign of work before it has stalled
    needs: NotRequired[str]  # the checkpoint that an evaluation reads
    ticks: NotRequired[Ticks]
    refusal: NotRequired[str]  # why the job must fail instead of starting
    scheduler: NotRequired[dict[str, Any]]  # the fields of a Scheduler


def scheduler_of(spec: Spec) -> Scheduler:
    """A process from before an upgrade can pair this runner with a spec that names none."""
    return Scheduler(**spec["scheduler"]) if "scheduler" in spec else slurm(spec["nodes"])
