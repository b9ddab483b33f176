"""A fix takes its failure's place: in lists, in counts, and in the preset that `e` opens."""

import json
from unittest import mock

import pytest

from ftsweep.service.planning.preview import preview
from ftsweep.service.selection import Query, Selection
from ftsweep.service.starting.presets import load_preset
from ftsweep.service.submit import prepare, submit
from tests.support.app import running


def change(session, where, *changes):
    status = session.status().without_replaced()
    session.resubmit(Selection(session.trials(Query(where=where), status=status).rows), changes)


@pytest.fixture
def approve(ws, write_preset):
    """Like `launch`, but no job is ever sent."""
    with (
        mock.patch("ftsweep.service.submit.advance"),
        mock.patch("ftsweep.service.actions.resubmit.advance"),
    ):
        yield (
            lambda body: (
                submit(ws, prepare(ws, preview(ws, load_preset(ws, write_preset(body))))).session
            )
        )


GRID = "params: {optim: adam, accum: 1}\ngrid: {model: [a, 'b[1]', typo], batch: [8, 32, 64]}"


@pytest.mark.parametrize(
    ("body", "rounds", "expected"),
    [
        (
            GRID,
            [("true", "optim=adamw")],
            {"params": {"optim": "adamw", "accum": 1}, "rules": None},
        ),
        (
            GRID,
            [("model == 'typo'", "model=tpyo"), ("model == 'tpyo'", "model=c")],
            {"grid": {"model": ["a", "b[1]", "c"], "batch": [8, 32, 64]}, "rules": None},
        ),
        (  # 32 is on the list already, and those trials keep their accumulation
            GRID,
            [("batch == 64", "batch=${{ batch // 2 }}", "accum=2")],
            {"rules": [{"when": {"batch": 64}, "set": {"batch": 32, "accum": 2}}]},
        ),
        (GRID, [("model == 'b[1]' and batch == 8", "accum=4"), ("model == 'a'", "accum=3")], {}),
        (
            GRID,
            [("model == 'a'", "resources.time=8h")],
            {"rules": [{"when": {"model": "a"}, "set": {"resources.time": "8h"}}]},
        ),
        (
            "zip: {model: [a, typo], lr: [1e-4, 2e-4]}",
            [("model == 'typo'", "model=b")],
            {"zip": [{"model": ["a", "b"], "lr": [1e-4, 2e-4]}]},
        ),
        ("variants: {v: {x: {lr: 1}, y: {lr: 2}}}", [("lr == 2", "lr=3")], {}),
    ],
)
def test_the_preset_of_a_mended_sweep_has_its_present_trials(ws, approve, body, rounds, expected):
    session = approve(body)
    for where, *changes in rounds:
        change(session, where, *changes)
    preset = session.preset()
    assert {key: preset.data.get(key) for key in expected} == expected
    current = {row.trial.id: row.trial.resources for row in session.status().current}
    assert {trial.id: trial.resources for trial in preview(ws, preset).grid} == current


def test_a_change_to_a_whole_search_is_kept(approve):
    session = approve("params: {optim: adam}\nsearch: {trials: 3, space: {lr: {uniform: [1, 2]}}}")
    change(session, "true", "optim=adamw")
    assert session.preset().data["params"] == {"optim": "adamw"}


def test_trials_that_were_changed_into_each_other_stay_listed(launch):
    session = launch("grid: {lr: [1, 2]}")
    first, second = session.status().rows
    session.resubmit(Selection((first,)), ["lr=2"])
    session.resubmit(Selection((second,)), ["lr=1"])
    assert len(session.status().current) == 2


async def test_replaced_trials_leave_tables_and_counts_but_not_json(ws, launch, cli):
    session = launch("params: {mode: oom}\ngrid: {lr: [1, 2]}")
    change(session, "true", "mode=ok")
    assert "tiny: 2 succeeded." in cli("wait", "tiny").stderr
    shown = cli("status", "tiny")
    assert "failed" not in shown.stdout and "--replaced shows 2" in shown.stderr
    assert cli("status", "tiny", "--replaced").stdout.count("failed") == 2
    assert "replaced" in cli("status", "tiny", session.status().rows[0].trial.id).stdout
    assert len(json.loads(cli("status", "tiny", "--json").stdout)["trials"]) == 4
    (listed,) = json.loads(cli("ls", "--json").stdout)["sweeps"]
    assert listed["counts"] == {"succeeded": 2, "failed": 2}
    assert (listed["replaced"], listed["needs"], listed["needs_you"]) == (2, [], False)
    async with running(ws, sweep="tiny", size=(160, 40)) as user:
        await user.sees("z shows 2 replaced", "best eval_loss")
        assert "mode" not in user.line(" state ") and "cause" not in user.line(" state ")
        await user.press("z", "g", "space")
        await user.sees("1 marked")
        assert "failed replaced" in user.line("●")
        await user.press("z")
        await user.until(lambda: not user.screen.table.marks)
        await user.press("e")
        await user.sees("Compose", " ok")
        assert "oom" not in user.text()
