"""A job that keeps its own account of what ran, outside ftsweep's store."""

from collections import Counter
from pathlib import Path

# Arguments: folder, trial, attempt, seconds. Its locks pass to a child that would outlive it, so
# a process that is left behind shows as a shared device too.
_SCRIPT = """\
cd "$1" || exit 9
ulimit -S -f unlimited
run="$2 $3.${SLURM_RESTART_COUNT:-0}"
echo "start $run" >>log
for thing in "trial-$2" ${CUDA_VISIBLE_DEVICES//,/ }; do
    [[ $thing == trial-* ]] || thing=gpu-$SLURMD_NODENAME-$thing
    exec {lock}>"$thing.lock"
    flock --nonblock $lock || echo "shared $run $thing" >>log
done
sleep 3600 &
sleep "$4" && echo "done $run" >>log
"""


class Witness:
    def __init__(self, folder: Path):
        self.folder = folder
        folder.mkdir()
        (folder / "job.sh").write_text(_SCRIPT)
        (folder / "log").touch()

    def run_section(self, seconds):
        """A preset's `run`. The job calls its trial `<sweep>-<i>`."""
        trial, attempt = "${{ sweep.name }}-${{ i }}", "${{ attempt.number }}"
        script = str(self.folder / "job.sh")
        return {
            "command": ["bash", script, str(self.folder), trial, attempt, str(seconds)],
            "flags": "none",
        }

    def events(self, kind):
        """The rest of each line of that kind: the trial, `<attempt>.<run>`, and any more."""
        lines = [line.split() for line in (self.folder / "log").read_text().splitlines()]
        return [tuple(words[1:]) for words in lines if words[0] == kind]

    def started_twice(self):
        return [run for run, count in Counter(self.events("start")).items() if count > 1]
