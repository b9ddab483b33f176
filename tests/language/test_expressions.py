"""Expressions in values, in conditions and in --where."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftsweep.errors import InputError
from ftsweep.language.expressions.parse import compile_filter
from ftsweep.language.expressions.templates import literal
from tests.support.language import CREATED, commands, load, one, problem, trials

KNOWN = """
params: {lr: 1e-4, n: 8, model: org/T5-v1.1, odd-name: 3, opt.beta: 0.9, gone: null}
vars: {sizes: {org/T5-v1.1: {batch: 4}, other: {batch: 2}}, ranks: {8: low}}
resources: {time: 6h, mem: 80G}
variants: {kind: {plain: {}}}
"""


def with_value(text):
    data = load(KNOWN).data
    return {**data, "params": {**data["params"], "x": text}}


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("${{ lr }}", "1e-4"),
        ("${{ lr * 3 }}", "0.0003"),
        ("${{ 64 / n }}", "8"),
        ("${{ int(0.29 * 100) }}", "29"),
        ("${{ max(lr, 1e-9) }}", "1e-4"),
        ("${{ round(opt.beta * 10) + params['odd-name'] }}", "12"),
        ("${{ lower(replace(basename(model), '.', '_')) }}", "t5-v1_1"),
        ("${{ 'a' if 'T5' in model and n in [8, 16] else 'b' }}", "a"),
        ("${{ len(str(n)) }}-${{ kind }}-${{ lr }}", "1-plain-1e-4"),
        ("${{ gone > 1 }}", "False"),
        ("${{ gone or 'none' }}", "none"),
        ("${{ vars.sizes[model].batch }}${{ vars.ranks[n] }}", "4low"),
        ("${{ minutes(resources.time) * 2 }} ${{ gigabytes(resources.mem) }}", "720 80"),
        ("${{ resources.gpus }}/${{ resources.nodes }}", "0/1"),
        ("${{ sweep.name }} ${{ sweep.timestamp + 1 }}", f"p {CREATED + 1}"),
        ("${{ sweep.date[:7] }}", "2025-06"),
        ("${{ ftsweep.python }}", sys.executable),
        ("${{ upper(basename(trial.dir)) }}", "TRIAL"),
        ("${x} $x {x} {{x}}", "${x} $x {x} {{x}}"),
        ('${{ "${{" }} a ${{ "}}" }}', "${{ a }}"),
        ("${{ attempt.port if n else 1 }}", "${{ attempt.port }}"),
        ("${{attempt.checkpoint}}/last", "${{ attempt.checkpoint }}/last"),
    ],
)
def test_values(text, word):
    source = with_value(text)
    argv = one({**source, "trial_name": "trial"}).argv
    assert argv[argv.index("--x") + 1] == word


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("9**9**9", "huge"),
        ("'a' * 10**9", "huge"),
        ("[[0] * 9999] * 9999", "huge"),
        ("replace('a' * 9999, 'a', 'b' * 9999)", "huge"),
        ("round(1, -10**9)", "huge"),
        ("1e308 * 10", "huge"),
        ("'%999999999d' % 1", "does not format"),
        ("f'{n:999999999}'", "not allowed"),
        ("1 << 10**9", "not allowed"),
        ("open('x')", "not a function"),
        ("__import__('os')", "not a function"),
        ("model.__class__", "not allowed"),
        ("model.upper()", "Did you mean upper?"),
        ("''.join", "cannot be computed"),
        ("min", "not defined"),
        ("[i for i in model]", "not allowed"),
        ("lambda: 1", "not allowed"),
        ("(" * 300 + "1" + ")" * 300, "expression"),
        ("1 / (n - 8)", "division by zero (n is 8)"),
        ("modle", "Did you mean model?"),
        ("odd-name", 'params["odd-name"]'),
        ("n = 8", "=="),
        ("x + 1", "cycle"),
        ("attempt.port + 1", "when the job starts"),
        ("trial.config", "run.config"),
    ],
)
def test_refusals(source, words):
    assert words in str(problem(with_value(f"${{{{ {source} }}}}")))


def test_an_error_in_one_trial_points_to_its_line():
    found = problem("grid: {n: [1, 0]}\nparams:\n  a: 1\n  b: ${{ 1 / n }}")
    assert (found.file, found.line, found.field) == ("p.yaml", 4, "params.b")


def test_null_cannot_slip_into_a_path():
    assert "is null" in problem(with_value("data/${{ gone }}")).message


@pytest.mark.parametrize(
    "text",
    [
        "resources: {cpus: '${{ attempt.number }}'}",
        "rules: [{when: trial.name == 'a', skip: true}]",
        "trial_name: ${{ trial.dir }}",
        "vars: {port: '${{ attempt.port }}'}\nparams: {a: '${{ vars.port + 1 }}'}",
    ],
)
def test_what_is_not_known_yet_is_refused(text):
    assert problem(text).line


def test_keys_may_read_each_other_in_different_trials():
    text = """
        variants:
          given:
            micro: {micro: 4, steps: "${{ 32 / micro }}"}
            steps: {steps: 2, micro: "${{ 32 / steps }}"}
    """
    assert commands(text) == ["train --micro 4 --steps 8", "train --micro 16 --steps 2"]


def test_equal_numbers_do_not_share_a_cached_spelling():
    text = "zip: {a: [1, 1.0, true], b: [x, y, z]}\nparams: {c: 'v${{ a }}'}"
    assert [trial.params["c"] for trial in trials(text)] == ["v1", "v1.0", "vtrue"]


@given(st.text("${} a\"'", max_size=12))
def test_any_text_can_be_written(text):
    assert one({"params": {"a": literal(text)}}).params["a"] == text


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ('learning_rate > 1e-4 and state == "failed"', True),
        ("optimizer.lr * 2 == 1 and params['a-b'] in [1, 2]", True),
        ("loss < 1", False),
        ("loss != 1", False),
        ("missing * 2 > 1 or state != 'running'", True),
        ("loss == None and not missing", True),
        ("state > 1", False),
    ],
)
def test_filters(text, holds):
    row = {"learning_rate": 1e-3, "state": "failed", "optimizer.lr": 0.5, "a-b": 2, "loss": None}
    assert compile_filter(text)(row) is holds


def test_a_filter_lists_its_names_and_refuses_bad_syntax():
    assert compile_filter("max(a.b, c) > 1").names == ("a.b", "c")
    with pytest.raises(InputError):
        compile_filter("a >")
