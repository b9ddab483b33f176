"""From a preset to a Beaker spec, and through the stand-in to a real process."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ftsweep.backends.beaker.naming import experiment_name
from ftsweep.backends.beaker.spec import serialize
from ftsweep.errors import InputError
from tests.support.beaker_rules import NAME
from tests.support.hosted_jobs import make_job
from tests.support.hosted_previews import documents, previewed, vendor_keeps

OLD_BASE = """
version: v2-alpha
futureField: {kept: [1, 2.5]}
tasks:
  - name: old
    image: {beaker: me/old}
    command: [python, train.py]
    arguments: [--learning_rate, 5e-05, --bf16, --seed, 010, --quiet, true]
    envVars:
      - {name: WATCH, value: false}
      - {name: GONE, value: 1}
      - {name: OLD_TOKEN, secret: old}
    datasets:
      - {mountPath: /data, source: {beaker: me/data}}
      - {mountPath: /models, source: {beaker: me/first}}
    result: {path: /results}
    resources: {gpuCount: 8, sharedMemory: 10GiB}
    context: {cluster: lab/old, priority: preemptible}
    futureTaskField: 7
"""
PLAIN = "backend: {kind: beaker, image: me/new}\nrun: {command: python train.py}\n"


def tasks(preset, **choices):
    specs = documents(previewed(preset, **choices))
    for spec in specs:
        vendor_keeps(spec)
    return [spec["tasks"][0] for spec in specs]


def test_a_spec_from_settings_alone():
    (spec,) = documents(
        previewed("""
backend:
  kind: beaker
  budget: lab/b
  image: pytorch/pytorch:2.4
  priority: High
  clusters: {H100: [lab/a, lab/b]}
  secrets: {HF_TOKEN: hf}
trial_name: only
run: {command: python train.py}
env: {TRY: "${{ attempt.number }}"}
resources: {gpu: h100, gpus: 2, cpus: 24, mem: 80G, time: 90m}
params: {lr: 1e-5, out: "${{ trial.dir }}"}
""")
    )
    vendor_keeps(spec)
    task = {
        "name": "train",
        "image": {"docker": "pytorch/pytorch:2.4"},
        "command": ["python", "train.py", "--lr", "1e-5", "--out", "/output"],
        "envVars": [
            {"name": "PYTHONUNBUFFERED", "value": "1"},
            {"name": "TRY", "value": "1"},
            {"name": "HF_TOKEN", "secret": "hf"},
        ],
        "result": {"path": "/output"},
        "resources": {"gpuCount": 2, "cpuCount": 24, "memory": "80GiB"},
        "timeout": "90m",
        "context": {"priority": "high"},
        "constraints": {"cluster": ["lab/a", "lab/b"]},
    }
    assert spec == {"version": "v2", "description": "s-only", "budget": "lab/b", "tasks": [task]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_old_base_is_brought_up_to_date_and_added_to(encoding):
    Path("base.yaml").write_text(OLD_BASE, encoding=encoding, newline="\r\n")
    first, second = documents(
        previewed("""
backend: {kind: beaker, spec: base.yaml}
env: {GONE: null}
params: {bf16: null, out: "${{ trial.dir }}"}
variants:
  source:
    same: {}
    other:
      backend.datasets: [{mountPath: /models/, subPath: 500, source: {weka: bucket}}]
      backend.secrets: {NEW_TOKEN: new}
""")
    )
    (task,), (other,) = first["tasks"], second["tasks"]
    assert (first["version"], first.pop("futureField")) == ("v2", {"kept": [1, 2.5]})
    assert task.pop("futureTaskField") == 7
    vendor_keeps(first)
    assert " ".join(task["command"]) == (
        "python train.py --learning_rate 5e-05 --seed 010 --quiet true --out /results"
    )
    assert "arguments" not in task
    assert task["context"] == {"priority": "low", "autoResume": True}
    assert task["constraints"] == {"cluster": ["lab/old"]}
    assert task["resources"] == {"gpuCount": 8, "sharedMemory": "10GiB"}
    assert task["envVars"][:2] == [
        {"name": "WATCH", "value": "false"},
        {"name": "OLD_TOKEN", "secret": "old"},
    ]
    assert other["envVars"] == [*task["envVars"], {"name": "NEW_TOKEN", "secret": "new"}]
    assert task["datasets"][1]["source"] == {"beaker": "me/first"}
    mount = {"mountPath": "/models/", "subPath": "500", "source": {"weka": "bucket"}}
    assert other["datasets"] == [task["datasets"][0], mount]


def test_arguments_alone_go_to_the_images_entry_point():
    Path("base.yaml").write_text("tasks: [{image: {docker: a}, arguments: [fit, --lr, 1]}]")
    (task,) = tasks("backend: {kind: beaker, spec: base.yaml}\nparams: {lr: 2}")
    assert (task["arguments"], "command" in task) == (["fit", "--lr", "2"], False)


@pytest.mark.parametrize(
    ("base", "words"),
    [
        ("[]", "not a Beaker spec"),
        ("tasks: [{}, {}]", "2 tasks"),
        ("version: v1\ntasks: [{}]", "version v1"),
        ("tasks: [{command: python train.py}]", "command must be a list"),
        ("tasks: [{command: [a, null]}]", "not text"),
        ("tasks: [{envVars: [A=1]}]", "needs a name"),
    ],
)
def test_a_bad_base_is_refused_by_name(base, words):
    Path("base.yaml").write_text(base)
    with pytest.raises(InputError, match=rf"base\.yaml.*{words}"):
        tasks("backend: {kind: beaker, spec: base.yaml}\nrun: {command: x}")


def test_a_launcher_that_disagrees_with_the_gpu_count_is_warned_of():
    command = "[torchrun, --nproc_per_node, 8, train.py]"
    Path("base.yaml").write_text(f"tasks: [{{image: {{docker: a}}, command: {command}}}]")

    def codes(*sets):
        shown = previewed("backend: {kind: beaker, spec: base.yaml}\n", sets=sets)
        return [warning.code for warning in shown.warnings()]

    assert codes("resources.gpus=2") == ["gpu-mismatch"]
    assert codes("resources.gpus=8") == codes("resources.gpus=2", "run.launcher=torchrun") == []


def test_gpu_types_choose_clusters():
    mapped = ("backend.clusters={h100: [lab/a, lab/b], l4: lab/c}", "backend.cluster=lab/b")
    chosen = tasks(PLAIN + "resources: {gpus: 1}", sets=(*mapped, "resources.gpu=h100,L4"))
    assert [task["constraints"]["cluster"] for task in chosen] == [["lab/b"], ["lab/c"]]
    with pytest.raises(InputError, match=r"have t4\. Known: h100, l4"):
        tasks(PLAIN + "resources: {gpu: t4, gpus: 1}", sets=mapped)
    shown = previewed(PLAIN + "resources: {gpu: t4, gpus: 1}", sets=mapped[1:])
    assert "gpu-not-mapped" in [warning.code for warning in shown.warnings()]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("run.command=${{ ftsweep.python }} train.py", "ftsweep.python is on this machine"),
        ("resume=${{ attempt.checkpoint }}", "checkpoint"),
        ("run.resume={from: '${{ attempt.checkpoint }}'}", "run.resume"),
        ("run.snapshot=true", "run.snapshot"),
        ("run.workdir=src", "run.workdir"),
        ("run.config=big.toml", "128 KiB"),
        ("backend.image=null", "needs an image"),
        ("backend.datasets=[{mountPath: data, source: {beaker: a}}]", "absolute mountPath"),
        ("backend.datasets=[{mountPath: /data}]", "exactly one source"),
    ],
)
def test_what_cannot_work_is_refused_in_the_preview(change, words):
    Path("src").mkdir()
    Path("big.toml").write_text(f"a = '{'x' * 140_000}'")
    with pytest.raises(InputError, match=re.escape(words)):
        tasks(PLAIN, sets=(change,))


@given(st.text(st.sampled_from('{}\\"\n\x85\u2028é😀') | st.characters(codec="utf-8")))
def test_any_text_survives_the_template_and_either_parser(value):
    text = serialize({"tasks": [{"command": [value]}]})
    assert "{{" not in text
    assert json.loads(text) == yaml.safe_load(text) == {"tasks": [{"command": [value]}]}


@given(st.text(min_size=1), st.text(min_size=1) | st.just("x" * 300))
def test_names_are_legal_and_unique(sweep, name):
    job = replace(make_job("beaker", {}, name), sweep=sweep)
    twin = replace(job, trial=replace(job.trial, id="other"))
    others = (twin, replace(job, attempt=2), replace(job, created=job.created + 0.01))
    names = {experiment_name(one) for one in (job, *others)}
    assert len(names) == 4 and all(map(NAME.fullmatch, names))


VALUE = "-a 'b' \"c\" $(touch x) `y` \\n; é\n{{.Env.HOME}} {{{ %s"
ECHO = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]))"


def run_one(cli, preset, ok=0):
    Path("s.yaml").write_text(json.dumps({"backend": "beaker-test", "trial_name": "t", **preset}))
    cli("submit", "s.yaml", "--yes", "--wait", ok=ok)
    return cli("logs", "s", "t").stdout


def test_values_config_and_setup_reach_the_job(cli, beaker_service, configure):
    configure("[timing]\npoll = 0.1")
    beaker_service.set(secrets={"hf": "from-beaker"})
    Path("base.toml").write_text("[data]\ntemplate = 'old'\nkept = 1\n")
    run = {
        "command": ["python", "-c", ECHO, VALUE, "${{ trial.config }}"],
        "config": "${{ preset.dir }}/base.toml",
        "setup": "export FROM_SETUP=${{ vars.value }}:${{ attempt.port }}",
        "workdir": str(beaker_service.image / "bin"),
    }
    preset = {"run": run, "vars": {"value": VALUE}, "params": {"data.template": VALUE}}
    backend = {"kind": "beaker-test", "secrets": {"HF": "hf"}}
    log = run_one(cli, {**preset, "env": {"PLAIN": VALUE}, "backend": backend})
    (value, config), env, folder = json.loads(log)
    assert value == env["PLAIN"] == VALUE
    assert re.fullmatch(re.escape(VALUE) + r":\d{5}", env["FROM_SETUP"])
    assert (env["HF"], folder) == ("from-beaker", run["workdir"])
    assert tomllib.loads(Path(config).read_text()) == {"data": {"template": VALUE, "kept": 1}}


def test_replicas_learn_their_rank_and_a_failed_one_adds_its_log(cli, beaker_service, configure):
    configure("[timing]\npoll = 0.1")
    launcher = beaker_service.image / "bin/launcher"  # stands where the image's Python would
    launcher.write_text(
        '#!/bin/sh\necho "$@"\n'
        "if [ $BEAKER_REPLICA_RANK = 0 ]; then touch up; exec sleep 600; fi\n"
        "until [ -e up ]; do sleep 0.05; done; echo CUDA out of memory.; exit 1\n"
    )
    launcher.chmod(0o755)
    run = {"launcher": "torch-launch", "python": "launcher", "command": "train.py"}
    preset = {"run": run, "resources": {"nodes": 2, "gpus": 4}, "params": {"note": "$HOME it's"}}
    leader, marker, worker, _ = run_one(cli, preset, ok=1).splitlines()
    assert re.search(r"node.rank.0", leader) and re.search(r"node.rank.1", worker)
    assert "127.0.0.1" in worker and worker.endswith("train.py --note $HOME it's")
    assert "replica 1" in marker
    (experiment,) = beaker_service.experiments.values()
    vendor_keeps(experiment["spec"])
    assert experiment["spec"]["tasks"][0]["replicas"] == 2
    assert json.loads(cli("status", "s", "--json").stdout)["trials"][0]["cause"] == "gpu_oom"


def test_counts_and_gpu_hours_are_those_of_the_request():
    shown = previewed("beaker-instruct", group="hyper_tuning", sets=("resources.time=2h",))
    sent = [spec["tasks"][0]["resources"]["gpuCount"] for spec in documents(shown)]
    assert sent == [trial.resources.gpus for trial in shown.trials()] == [8] * 20
    assert shown.gpu_hours() == 320


def test_a_base_specs_replicas_and_timeout_are_counted_and_stay_as_written():
    Path("base.yaml").write_text(OLD_BASE + "    replicas: 2\n    timeout: 1h30m\n")
    shown = previewed("backend: {kind: beaker, spec: base.yaml}\n")
    (task,) = documents(shown)[0]["tasks"]
    assert shown.gpu_hours() == 24
    assert (task["timeout"], task["command"][0]) == ("1h30m", "python")
    assert "leaderSelection" not in task


def test_min_runtime_and_shared_memory():
    sets = ("backend.min_runtime=120m", "backend.shared_memory=16G")
    (task,) = tasks(PLAIN, sets=sets)
    assert (task["context"]["minRuntime"], task["resources"]["sharedMemory"]) == ("2h", "16GiB")
    for name in ("min_runtime", "shared_memory"):
        with pytest.raises(InputError, match=f"backend.{name}"):
            tasks(PLAIN, sets=(f"backend.{name}=lots",))
