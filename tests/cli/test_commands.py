"""The commands, as a user types them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pexpect
import pytest

from tests.support.waiting import until

RESUME = {"resume": {"resume": "${{ attempt.checkpoint }}"}}


def in_parallel(*commands):
    running = [subprocess.Popen(["ftsweep", *map(str, command)]) for command in commands]
    assert [process.wait(120) for process in running] == [0] * len(commands)


def test_preview_writes_nothing_and_shows_what_then_runs(lab, cli):
    text = "-a 'b' \"c\" $(d); é\n[/INST]"
    preset = lab.preset(grid={"n": [1, 2]}, params={"text": text})
    shown = json.loads(cli("preview", preset, "--format", "json").stdout)
    assert not Path(os.environ["FTSWEEP_HOME"]).exists()
    assert "from" not in cli("preview", preset).stdout.splitlines()[0]
    assert "n = 2  (grid" in cli("preview", preset, "--explain", "n2").stdout
    cli("submit", preset, "--yes", "--wait")
    assert [t["id"] for t in shown["trials"]] == [t["id"] for t in lab.trials()]
    assert [event["rest"] for event in lab.events("start")] == [[f"--text={text}"]] * 2


def test_submitting_again_runs_only_the_new_trials(lab):
    lab.submit("--wait", grid={"n": [1, 2]})
    before = lab.trials()
    assert "1 new, 2 done" in lab.submit("--wait", grid={"n": [3, 2, 1]}).stderr
    assert lab.trials()[:2] == before
    assert "Nothing new" in lab.submit(grid={"n": [3]}).stderr
    assert sorted(event["n"] for event in lab.events("start")) == ["1", "2", "3"]


def test_racing_submitters_and_resubmitters_run_each_attempt_once(lab, cli):
    preset = lab.preset(grid={"n": [0, 1, 2], "exit": [0, 1]}, params={"hold": "go"})
    lab.open_gate()
    in_parallel(*[("submit", preset, "--yes")] * 3)
    cli("wait", "s", ok=1)
    assert len(lab.events("start")) == 6
    (lab.folder / "go").unlink()
    in_parallel(*[("resubmit", "s", "--failed", "--yes")] * 3)
    lab.open_gate()
    cli("wait", "s", ok=1)
    assert [trial["attempt"] for trial in lab.trials()] == [1, 2] * 3
    assert len(lab.events("start")) == 9


def test_a_resubmit_resumes_and_fresh_starts_clean(lab, cli):
    lab.submit(params={"out": "${{ trial.dir }}", "hold": "go"}, run=RESUME)
    lab.started(1)
    (trial,) = lab.trials()
    folder = Path(trial["dir"])
    (folder / "checkpoint-100").mkdir()
    (folder / "checkpoint-100" / "optimizer.pt").write_text("half written")
    cli("resubmit", "s", trial["id"][:6], "--yes")
    assert lab.started(2)[1]["resume"] == f"{folder}/checkpoint-9"
    assert lab.trials()[0]["checkpoints"] == [f"{folder}/checkpoint-{n}" for n in (9, 11)]
    cli("resubmit", "s", trial["name"], "--fresh", "--yes")
    assert lab.started(3)[2]["resume"] is None
    assert len(os.listdir(f"{folder}.attempt-2")) == 3
    assert "loss" in cli("logs", "s", trial["name"], "--attempt", 1).stdout
    assert "Its newest is 3" in cli("logs", "s", trial["name"], "--attempt", 4, ok=2).stderr


def test_a_resubmit_with_a_change_links_a_new_trial(lab, cli):
    lab.submit("--wait", grid={"batch": [2, 8, 16]}, ok=1)
    change = ("resubmit", "s", "--cause", "gpu_oom", "--yes", "--set")
    assert "batch" in cli(*change, "batch=${{ bach }}", ok=2).stderr
    cli(*change, "batch=${{ batch // 4 }}")
    cli("wait", "s")
    fine, eight, sixteen, four = lab.trials()
    assert (eight["replaced_by"], sixteen["replaced_by"]) == (fine["id"], four["id"])
    assert (four["params"]["batch"], four["state"]) == (4, "succeeded")
    assert len(lab.events("start")) == 4


def test_a_resubmit_refuses_a_secret_but_not_a_column_named_by_a_key(lab, cli):
    lab.submit("--wait", grid={"batch": [16]}, ok=1)
    change = ("resubmit", "s", "--failed", "--yes", "--set")
    assert "secret" in cli(*change, "env.HF_TOKEN=abc123", ok=2).stderr
    cli(*change, "env.TEXT_KEY=text", "--set", "batch=2")
    cli("wait", "s")
    assert [trial["state"] for trial in lab.trials()] == ["failed", "succeeded"]


def test_wait_rm_and_confirmations(lab, cli):
    preset = lab.preset(grid={"n": [0, 1]}, params={"hold": "go", "out": "${{ trial.dir }}"})
    assert "--yes" in cli("submit", preset, ok=2).stderr
    cli("submit", preset, "--yes")
    lab.started(2)
    cli("wait", "s", "--timeout", 0.1, ok=124)
    assert "2 unfinished jobs" in cli("rm", "s", ok=2).stderr
    assert "--yes" in cli("cancel", "s", ok=2).stderr
    assert "no trial was chosen" in cli("resubmit", "s", "--yes", ok=2).stderr
    cli("cancel", "s", "--where", "n == 1", "--yes")
    lab.open_gate()
    cli("wait", "s", ok=1)
    (listed,) = json.loads(cli("ls", "--json").stdout)["sweeps"]
    assert listed["counts"] == {"succeeded": 1, "cancelled": 1}
    kept = lab.trials()[0]["checkpoints"][0]
    cli("rm", "s")
    assert os.path.isdir(kept)
    cli("status", "s", ok=2)
    assert "existing folder" in cli("submit", preset, ok=2).stderr


def test_logs_follow_tail_and_stay_safe_on_a_terminal(lab, cli):
    script = r"""printf 'one\n\033]0;title\007\033[31mtwo\n'
        until [ -e go ]; do sleep .05; done; printf '\377 end'"""
    lab.submit(run={"command": ["sh", "-c", script]})
    name = lab.trials()[0]["name"]
    terminal = pexpect.spawn("ftsweep", ["logs", "s", name, "-f"], timeout=90)
    terminal.expect("two")
    assert b"title" not in terminal.before and b"\x1b[31m" in terminal.before
    lab.open_gate()
    terminal.expect(" end")
    terminal.expect(pexpect.EOF)
    piped = subprocess.run(["ftsweep", "logs", "s", name, "--tail", "1"], capture_output=True)
    assert piped.stdout == b"\xff end"


def test_a_command_can_start_from_the_home_folder(cli):
    Path("p.yaml").write_text("run:\n  command: echo ~/a '~/b' c~/")
    (trial,) = json.loads(cli("preview", "p.yaml", "--json").stdout)["trials"]
    assert trial["argv"] == ["echo", os.path.expanduser("~/a"), "~/b", "c~/"]


def test_the_same_name_from_another_folder_is_refused(lab, cli):
    lab.submit("--wait")
    (lab.folder / "other").mkdir()
    done = cli("submit", lab.preset(), "--yes", cwd=lab.folder / "other", ok=2)
    assert "another folder" in done.stderr and "--name" in done.stderr


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["stauts", "s"], "Did you mean status?"),
        (["preview", "dmeo"], "Did you mean demo?"),
        (["status", "nothing"], "`ftsweep ls` lists them"),
        (["submit", "bad.yaml", "--yes"], "bad.yaml:2: gird"),
        (["preview", "demo", "--backend", "slrum"], "slurm"),
        (["preview", "~nobody-at-all/x.yaml"], "no such file"),
        (["preview", "x" * 300], "no such file"),
        ([], "needs a terminal"),
    ],
)
def test_bad_input_exits_2_with_the_remedy(cli, args, words):
    Path("bad.yaml").write_text("run: {command: train.py}\ngird: {lr: [1]}\n")
    done = cli(*args, ok=2)
    assert words in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[profile.a]\nkind = 'slurm'", "config.toml:1: profile: unknown key"),
        ("\n[profiles.a]\naccount = 'x'", "config.toml:2: profiles.a: a profile needs a kind"),
        ("[timing]\npoll = 'often'", "config.toml:2: timing.poll"),
        ("theme = dark", "config.toml:1: not valid TOML"),
    ],
)
def test_a_bad_config_file_is_named(cli, configure, config, words):
    configure(config)
    assert words in cli("preview", "demo", ok=2).stderr


def test_presets_are_listed_by_origin(lab, cli):
    lab.preset(name="mine", description="Close by")
    Path("trainer.yaml").write_text("learning_rate: 1")
    personal = Path(os.environ["FTSWEEP_CONFIG"]).with_name("presets")
    personal.mkdir()
    shutil.copy("mine.yaml", personal / "kept.yaml")
    origins = {
        p["name"]: p["origin"] for p in json.loads(cli("presets", "--json").stdout)["presets"]
    }
    assert [origins.get(name) for name in ("mine", "kept", "demo", "trainer")] == [
        *("nearby", "personal", "bundled", None)
    ]
    assert json.loads(cli("preview", "kept", "--json").stdout)["sweep"] == "kept"


def test_doctor_says_what_to_fix(cli, configure):
    assert "has hard links" in cli("doctor").stdout
    configure("[profiles.lab]\nkind = 'slurm'\npartiton = 'x'")
    assert "partition" in cli("doctor", ok=1).stdout


def test_bash_completes_commands_presets_sweeps_and_trials(lab):
    lab.submit(name="search", grid={"n": [1, 2]})

    def complete(line):
        script = (
            f'eval "$(ftsweep completion bash)"; COMP_WORDS=({line}); '
            f"COMP_CWORD={len(line.split()) - 1}; "
            "_ftsweep_completion ftsweep; echo ${COMPREPLY[@]}"
        )
        return subprocess.check_output(["bash", "-c", script], text=True).split()

    assert complete("ftsweep res") == ["results", "resubmit"]
    assert complete("ftsweep preview torchtitan-s") == ["torchtitan-slurm"]
    assert complete("ftsweep status se") == ["search"]
    assert complete("ftsweep logs search n") == ["n1", "n2"]


def test_damage_is_rebuilt_or_named_and_hides_nothing(lab, cli):
    for name in ("s", "t"):
        lab.submit("--wait", name=name, grid={"n": [1, 2]})
    until(lambda: not lab.processes("keeper"))
    before = lab.trials()
    folder = Path(os.environ["FTSWEEP_HOME"], "sweeps")
    caches = [path for path in (folder / "s" / "cache").rglob("*") if path.is_file()]
    for path in (*caches, *(folder / "s" / "cache" / f"{n}.json" for n in ("facts", "poll"))):
        path.write_bytes(b'{"\xff')
    assert lab.trials() == before
    record = next((folder / "s" / "attempts").glob("*.exit0"))
    record.write_text("")
    assert f"{record} is damaged" in cli("status", "s").stderr
    decision = folder / "s" / "decisions" / "000001.json"
    decision.write_text('{"format": 99}')
    assert "format version 99" in cli("status", "s", ok=1).stderr
    decision.unlink()
    listed = {s["name"]: s for s in json.loads(cli("ls", "--json").stdout)["sweeps"]}
    assert str(decision) in listed["s"]["damage"] and listed["t"]["counts"] == {"succeeded": 2}
    cli("rm", "s", "--force")
    assert os.listdir(folder) == ["t"]
