"""A script's several tasks on each node."""

import pytest

SCRIPT = "#!/bin/bash\n#SBATCH --nodes=2 --cpus-per-task=4 {}\n{} --lr 1\n"


@pytest.mark.parametrize(
    ("options", "line", "extra"),
    [
        ("--ntasks-per-node=4 --gres=gpu:4", "srun python train.py", []),
        ("--ntasks=8 --gpus-per-node=4", "srun -n8 --mpi=pmix python train.py", ["--mpi=pmix"]),
        ("--gres=gpu:4", "srun --ntasks-per-node 4 python train.py", []),
        ("--ntasks-per-node=4 --gpus-per-task=1", "srun python train.py", ["--gpus-per-task=1"]),
    ],
)
def test_a_task_for_each_gpu_is_the_srun_launcher(imported, options, line, extra):
    result = imported(SCRIPT.format(options, line), "job.sbatch")
    ours = ["srun", "--ntasks-per-node=4", "--kill-on-bad-exit=1", "--export=ALL"]
    assert result.argv == [*ours, *extra, "python", "train.py", "--lr", "1"]
    assert "one task" not in result.notes and "srun" not in result.notes


@pytest.mark.parametrize(
    ("gpus", "line", "launcher"),
    [
        (4, "python train.py", None),
        (2, "srun python train.py", None),
        (4, "srun --ntasks-per-node=1 torchrun --nproc_per_node 4 train.py", "torchrun"),
    ],
)
def test_other_tasks_become_one_with_a_note(imported, gpus, line, launcher):
    result = imported(SCRIPT.format(f"--ntasks-per-node=4 --gres=gpu:{gpus}", line), "job.sbatch")
    assert result.data["run"].get("launcher") == launcher and "4 tasks per node" in result.notes
