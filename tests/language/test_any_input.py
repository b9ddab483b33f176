"""Whatever stands in a preset, the answer is trials or an InputError."""

import contextlib
import copy
from pathlib import Path

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from ftsweep.checks import find_warnings
from ftsweep.errors import InputError
from ftsweep.expansion.shell_script import script_parts
from tests.support.language import grid, load

WHOLE = """
name: a
description: b
backend: {kind: slurm, extra: {nice: 1}, exclude: [a]}
output: o
trial_name: t${{ trial.id }}
run:
  {command: t.py --a 1, launcher: torchrun, launcher_args: --tee 3, python: py, flags: space,
   switches: [s], rename: {a: b}, config: c.json, setup: [ls], workdir: ., resume: {r: 1}}
env: {A: 1}
resources: {gpu: g, gpus: 1, cpus: 1, mem: 1G, time: 1}
vars: {v: 1}
params: {p: "${{ vars.v }}", output_dir: x, batch_size: 1}
grid: {a: [1, 2]}
zip: [{b: [1], c: [2]}]
variants: {k: {x: {d: 1}}}
rules: [{when: {a: 1}, set: {e: 1}}, {else: true, when: a > 5, skip: true}]
search: {trials: 1, space: {f: {min: 1, max: 3}, g: {values: [1]}}}
metric: {name: m, patterns: {m: (.)}}
policy: {stop: {asha: {min_steps: 1}}, retry: [{cause: error, set: {a: 1}}]}
groups: {g: {params: {h: 1}}}
"""
ODD = [
    *(None, True, 0, -1, 1.5, 10**30, float("nan"), float("inf"), "", " ", "a b", "all", "-m", "é"),
    *([], {}, [None], [[]], [{}], [1, "a"], {"": 1}, {"a": None}, {"a": {"b": []}}, [{"a": 1}]),
    *("${{", "${{ None }}", "${{ [] }}", "${{ [1, [2]] }}", "${{ vars }}", "${{ params }}"),
    *("${{ trial.dir }}", "${{ attempt.port }}", "${{ sweep.timestamp }}", ["${{ trial.id }}"]),
    *("${{ len(trial.id) }}", "${{ [trial.id, sweep.name] }}", "${{ run.command }}", "${{ a }}"),
    *("${{ trial.config }}", "${{ None if trial.id else 1 }}", "${{ '\\0' }}", "${{ '\\ud800' }}"),
]


def paths(node):
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield (key,)
            yield from ((key, *rest) for rest in paths(value))


DATA = load(WHOLE).data


def attempt(path, value):
    Path("c.json").write_text("{}")
    data = node = copy.deepcopy(DATA)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    with contextlib.suppress(InputError):
        made = grid(data, group="g")
        found = list(made)
        find_warnings(made), made.gpu_hours(), msgspec.json.encode([made.recipe, found])
        assert made.count == len(found) and "\0" not in "".join(script_parts(found))
        for trial in found[:1]:
            assert made.explain(trial).origins and made.revise(trial, []) == trial
            assert all(
                type(word) is str for word in (*trial.argv, *trial.env.values(), trial.setup)
            )
        return len(found)


def test_the_starting_point_is_valid():
    assert attempt(("name",), "a") == 2


@settings(max_examples=200)
@given(st.sampled_from(list(paths(DATA))), st.sampled_from(ODD))
def test_one_odd_value(path, value):
    attempt(path, value)
