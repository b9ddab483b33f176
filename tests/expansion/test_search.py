"""`search`, `policy`, `metric` and `run.snapshot`, as far as the preset goes."""

import collections

import pytest

from ftsweep.sweep.recipe import Draw, Halving, Metric, Policy, Retry
from tests.support.language import grid, problem, trials

SEARCH = """
search:
  method: %s
  trials: %d
  seed: %d
  space:
    optimizer: {lr: {min: 1e-5, max: 1e-3, log: true}}
    rank: {values: [8, 16], weights: [3, 1]}
    layers: {min: 2, max: 4}
    dropout: {min: 0, max: 0.3, step: 0.1}
"""


def test_draws_are_seeded_and_more_trials_keep_the_first():
    five = trials(SEARCH % ("random", 5, 0))
    assert trials(SEARCH % ("random", 9, 0))[:5] == five
    assert [trial.point.draw for trial in five] == [0, 1, 2, 3, 4]
    assert not {t.id for t in five} & {t.id for t in trials(SEARCH % ("random", 5, 1))}


def test_draws_follow_their_dimensions():
    drawn = [trial.params for trial in trials(SEARCH % ("random", 800, 0))]
    rates = sorted(params["optimizer.lr"] for params in drawn)
    assert rates[0] >= 1e-5 and rates[-1] <= 1e-3 and 0.7e-4 < rates[400] < 1.4e-4
    assert 550 < collections.Counter(params["rank"] for params in drawn)[8] < 650
    assert {params["layers"] for params in drawn} == {2, 3, 4}
    assert {params["dropout"] for params in drawn} == {0, 0.1, 0.2, 0.3}


def test_a_search_is_one_more_axis():
    text = SEARCH % ("random", 6, 0) + "grid: {seed: [1, 2]}\n"
    found = trials(text + "rules: [{when: {rank: 16}, set: {resources.gpus: 2}}]", "layers=7")
    assert len(found) == 12 and {trial.params["layers"] for trial in found} == {7}
    assert {(t.params["rank"], t.resources.gpus) for t in found} == {(8, 0), (16, 2)}
    assert "layers" not in grid(text, "layers=7").recipe.search.space


def test_tpe_shows_its_first_round_and_takes_later_draws():
    text = SEARCH % ("TPE", 20, 0)
    assert grid(text).count == 4
    made = grid(
        text, draws=[Draw(7, {"optimizer.lr": 2e-4, "rank": 1, "layers": 3, "dropout": 0.1})]
    )
    (trial,) = made
    assert (trial.point.draw, trial.name) == (7, "lr0.0002_rank16_layers3_dropout0.1")
    assert made.revise(trial, ["rank=4"]).params == trial.params | {"rank": 4}


def test_policy_metric_and_snapshot():
    recipe = grid("""
        run: {command: t, snapshot: yes}
        params: {batch: 8}
        metric: {name: acc, goal: MAX, patterns: {acc: 'acc=([0-9.]+)'}}
        policy:
          max_parallel: 2
          canary: yes
          stop: {diverged: true, asha: {min_steps: 10}}
          retry:
            - {cause: GPU_OOM, times: 2, set: {batch: "${{ max(batch // 2, 1) }}", note: "a,b"}}
            - {cause: [timeout, preempted], resume: no}
        groups: {g: {policy: {max_gpu_hours: 1.5, stop: {asha: {eta: 2}}}}}
    """, group="g").recipe  # fmt: skip
    assert recipe.snapshot
    assert recipe.metric == Metric("acc", "max", {"acc": "acc=([0-9.]+)"}, goal_is_set=True)
    oom = Retry(("gpu_oom",), 2, ("batch=${{ max(batch // 2, 1) }}", 'note="a,b"'))
    later = Retry(("timeout", "preempted"), resume=False)
    assert recipe.policy == Policy(2, True, 1.5, True, Halving(10, 2), (oom, later))


@pytest.mark.parametrize(
    ("text", "field", "words"),
    [
        ("policy: {max_paralel: 2}", "policy.max_paralel", "Did you mean max_parallel?"),
        ("policy: {max_parallel: 0}", "policy.max_parallel", "1 or more"),
        ("policy: {canary: maybe}", "policy.canary", "true or false"),
        ("policy: {stop: {asha: {eta: 3}}}", "policy.stop.asha", "min_steps is missing"),
        ("policy: {stop: {asha: {min_steps: 1, eta: 1}}}", "policy.stop.asha.eta", "over 1"),
        ("policy: {retry: [{cause: gpu_om}]}", "policy.retry.1.cause", "gpu_oom"),
        ("policy: {retry: [{set: {resources.mem: 1}}]}", "policy.retry.1.set.resources.mem", "1G"),
        ("policy: {retry: [{set: {a: '${{ bacth }}'}}]}", "policy.retry.1.set.a", "not defined"),
        ("metric: {goal: best}", "metric.goal", "Choose from"),
        ("metric: {patterns: {a: 'a=\\d'}}", "metric.patterns.a", "captures nothing"),
        ("search: {space: {a: [1]}}", "search.trials", "number of trials"),
        ("search: {trials: 2}", "search.space", "nothing to draw"),
        ("search: {trials: 2, space: {a: {min: 2, max: 1}}}", "search.space.a", "above"),
        ("search: {trials: 2, space: {a: {min: 0, max: 1}}}", "search.space.a", "1.0"),
        ("search: {trials: 2, space: {a: {min: 0, max: 2, log: true}}}", "search.space.a", "log"),
        ("search: {trials: 2, space: {a: {min: 1, mx: 2}}}", "search.space.a.mx", "max"),
        ("search: {trials: 2, space: {a: [1]}}\ngrid: {a: [1]}", "grid.a", "two axes"),
    ],
)
def test_mistakes(text, field, words):
    found = problem(text)
    assert (found.field, bool(found.line)) == (field, True) and words in str(found)
