"""Finding a setting under a trainer's name for it, and telling a written secret."""

import pytest

from ftsweep.conventions import parameters
from ftsweep.conventions.secrets import holds_secret
from tests.support.language import one


def test_a_setting_is_found_among_parameters_and_in_the_command():
    trial = one("run: {command: t --lr .001 --model=007 seed=1_000}\nparams: {grad_accum_steps: 4}")
    assert parameters.find(trial, parameters.ACCUMULATION) == ("grad_accum_steps", 4)
    rows = (parameters.LEARNING_RATE, parameters.MODEL, parameters.SEED, parameters.STEPS)
    assert [parameters.value(trial, names) for names in rows] == [0.001, "007", 1000, None]


@pytest.mark.parametrize(
    ("text", "is_set"),
    [
        ("run: {command: t --gradient-accumulation-steps 4}", True),
        ("params: {optim.grad_accum: 4}", True),
        ("run: {command: 't ${{ trial.config }}', config: base.yaml}", True),
        ("params: {eval_accumulation_steps: 4}", False),
    ],
)
def test_a_setting_counts_as_set_wherever_it_is(text, is_set, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.yaml").write_text("gradient_accumulation_steps: 4\n")
    assert parameters.is_set(one(text), parameters.ACCUMULATION) is is_set


@pytest.mark.parametrize(
    "change",
    [
        "env.HF_TOKEN=hush",
        "env.github_token=abc123",
        "env.WANDB_API_KEY=hush",
        "env.OPENAI_KEY=a81b22c93",
        "env.PGPASSWORD=1234",
        "hub_token=abc123",
        "run.setup=export WANDB_API_KEY=abc123",
        "url=https://me:hush@host",
    ],
)
def test_a_written_secret_is_told(change):
    assert holds_secret(*change.split("=", 1))


@pytest.mark.parametrize(
    "change",
    [
        "env.TEXT_KEY=text",
        "env.LABEL_KEY='input_ids'",
        "env.MAX_TOKEN=512",
        "env.HF_TOKEN=null",
        "env.SECRET_FILE=secrets.txt",
        "pad_token=pad",
        "token=true",
        "backend.secrets.HF_TOKEN=my-hub-secret",
    ],
)
def test_other_values_are_no_secrets(change):
    assert not holds_secret(*change.split("=", 1))
