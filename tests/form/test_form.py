"""The form model: what typing does to a preset, and that nothing else changes."""

import contextlib
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftsweep.errors import InputError
from ftsweep.expansion.resolve import Choices
from ftsweep.form import field_text
from ftsweep.form.live_preview import quick_preview, totals_of
from ftsweep.form.open import open_form, regroup
from ftsweep.form.rows import field_of, rows
from ftsweep.language.expressions.canonical import canonical
from ftsweep.service.planning.preview import preview
from ftsweep.service.starting.presets import list_presets, load_preset

RICH = """\
x-team: {owner: someone}
run: {command: train.py, launcher_args: [--tee, 3], checkpoints: "step-*"}
env: {A: "1"}
vars: {n: 2}
params: {optimizer: {name: adam, betas: [0.9, 0.99]}, steps: 400_000}
grid: {lr: [1e-5, 3e-5], rank: [8, 16]}
zip: [{a: [1, 2], b: [3, 4]}]
variants: {size: {small: {width: 1}, big: {width: 2, resources.cpus: 2}}}
rules:
  - {when: {size: big}, set: {rank: 4}}
  - {else: true, when: lr > 2e-5, skip: true}
metric: {name: acc, goal: max, patterns: {acc: 'acc=([0-9.]+)'}}
policy: {retry: [{cause: gpu_oom, times: 2}]}
"""


def typed(form, **texts):
    for id, text in texts.items():
        form = form.edit(id.replace("__", "."), text)
    return form


def data(form):
    return form.result()[0].data


def varying(ws, form):
    return [tuple(t.varying.values()) for t in preview(ws, *form.result()).trials()]


def shown(form):
    return {row.field.id: row for row in rows(form)}


def place(ws, form):
    with pytest.raises(InputError) as raised:
        totals_of(quick_preview(ws, form).preview)
    return field_of(raised.value.problems[0], form, rows(form))


def test_one_change_leaves_every_other_setting_as_it_was(form):
    loaded = form(RICH)
    after = data(loaded.edit("lr", "1e-4, 2e-4, 3e-4"))
    before = loaded.source.data
    assert after == before | {"grid": {"lr": [1e-4, 2e-4, 3e-4], "rank": [8, 16]}}
    assert list(after) == list(before) and list(after["grid"]) == ["lr", "rank"]
    assert str(after["params"]["steps"]) == "400_000"


def test_typing_a_text_back_is_no_change(form):
    loaded = form(RICH)
    back = loaded.edit("lr", "1").edit("lr", "1e-5, 3e-5")
    assert not back.changed and back.result()[0] is loaded.source


def test_writing_back_every_text_of_every_bundled_preset_keeps_its_trials(ws):
    def ids(form):
        return sorted(trial.id for trial in preview(ws, *form.result()).trials())

    listed = list_presets(ws)
    assert len(listed) > 10
    for item in listed:
        for group in item.groups or [None]:
            loaded = open_form(ws, load_preset(ws, item.path), Choices(group))
            layer = loaded.base
            for row in rows(loaded):
                if row.text:
                    layer = loaded._apply(layer, row.field, row.text)
            rewritten = type(loaded)(
                source=loaded.source, choices=loaded.choices, base=layer, backends=loaded.backends
            )
            assert ids(rewritten) == ids(loaded), (item.name, group)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
TEXTS = st.text("ab =,:'\"[]{}()\\#$-1.é\n", max_size=8)
VALUES = st.recursive(SCALARS | TEXTS, lambda inner: st.lists(inner, max_size=3), max_leaves=5)


@given(st.dictionaries(TEXTS.filter(str.strip), VALUES, min_size=1, max_size=3))
def test_pairs_read_back_as_they_were_written(pairs):
    assert canonical(field_text.read("pairs", field_text.write("pairs", pairs))) == canonical(pairs)


@given(TEXTS.filter(lambda text: not text.endswith("\n")))
def test_a_text_reads_back_as_it_was_written(text):
    assert field_text.read("text", field_text.write("text", text)) == text


@pytest.mark.parametrize(
    ("text", "remark", "expansion"),
    [
        ("1e-5, 3e-5", "2 numbers", ""),
        ("range(1, 5)", "4 numbers", "1, 2, 3, 4"),
        ("logspace(1e-5, 1e-3, 5)", "5 numbers", "1e-5, 3.162e-5, 1e-4, 3.162e-4, 1e-3"),
        ("range(1000)", "1,000 numbers", "0, 1, 2, 3, …, 999"),
        ("1e-5, 3e-S", "2 mixed", ""),
        ("[1, 2]", "list", ""),
        ("no", "text", ""),
        ("null", "left out", ""),
    ],
)
def test_a_row_says_what_it_understood(form, text, remark, expansion):
    row = shown(form("params: {x: 1}").edit("x", text))["x"]
    assert (row.remark, row.expansion) == (remark, expansion)


def test_one_value_is_fixed_several_are_an_axis_and_none_is_no_setting(form):
    loaded = form("params: {optimizer: {lr: 1, name: adam}}")
    assert data(loaded.edit("optimizer.lr", "2"))["params"] == {
        "optimizer": {"lr": 2, "name": "adam"}
    }
    swept = data(typed(loaded, optimizer__lr="1, 2", optimizer__name="", resources__gpus="1, 2"))
    assert swept["grid"] == {"resources.gpus": [1, 2], "optimizer.lr": [1, 2]}
    assert "params" not in swept


def test_commas_in_a_command_are_text(ws, form):
    edited = form("").edit("run.command", "train.py --betas 0.9,0.99")
    assert quick_preview(ws, edited).head[0].argv[-2:] == ("--betas", "0.9,0.99")


def test_pairing_and_unpairing(ws, form):
    paired = form("grid: {a: [1, 2], b: [3, 4], c: [5, 6]}").pair("b", "a")
    assert len(varying(ws, paired)) == 4 and shown(paired)["a"].partners == ("b",)
    three = paired.pair("c", "a")
    assert varying(ws, three) == [("1", "3", "5"), ("2", "4", "6")]
    assert place(ws, three.edit("c", "5, 6, 7")) == "c"
    apart = three.pair("c", None).pair("a", None)
    assert len(varying(ws, apart)) == 8 and "zip" not in data(apart)


def test_rules_and_variants_without_yaml(ws, form):
    edited, id = form("grid: {lr: [1, 2]}").add("+variant", "size.small width=1")
    edited, id = edited.add("+variant", "size.big")
    edited = edited.edit(id, "width=2, tag='a, b'")
    edited = typed(edited, rules__1__when="size=big", rules__1__set="resources.cpus=2")
    edited = typed(edited, rules__2__when="else lr > 1", rules__2__set="skip")
    assert data(edited)["variants"] == {
        "size": {"small": {"width": 1}, "big": {"width": 2, "tag": "a, b"}}
    }
    assert varying(ws, edited) == [("1", "small"), ("1", "big"), ("2", "big")]


def test_an_emptied_rule_goes_and_errors_still_find_the_next(ws, form):
    edited = typed(form(RICH), rules__1__when="", rules__1__set="", rules__2__when="lr >")
    assert data(edited)["rules"] == [{"when": "lr >", "skip": True}]
    assert place(ws, edited) == "rules.2.when"


def test_policy_search_and_snapshot(ws, form):
    edited, id = form("grid: {lr: [1, 2]}").add("+dimension", "lr")
    edited = typed(
        edited.edit(id, "1e-5 to 1e-3 log"),
        search__trials="5",
        policy__canary="true",
        policy__stop__asha__min_steps="10",
        policy__retry__1__cause="gpu_oom, timeout",
        policy__retry__1__set="batch=2",
        run__snapshot="true",
    )
    made = preview(ws, *edited.result())
    policy, space = made.recipe.policy, made.recipe.search.space["lr"]
    assert (policy.canary, policy.halving.min_steps, made.recipe.snapshot) == (True, 10, True)
    assert policy.retry[0].causes == ("gpu_oom", "timeout")
    assert policy.retry[0].changes == ("batch=2",)
    assert (space.low, space.high, space.log, made.grid.count) == (1e-5, 1e-3, True, 5)


def test_shorthands_are_shown_and_kept(form):
    loaded = form("metric: acc\npolicy: {retry: {times: 2}}")
    assert shown(loaded)["policy.retry.1.times"].text == "2"
    assert data(loaded.edit("metric.goal", "max"))["metric"] == {"name": "acc", "goal": "max"}


def test_inherited_values_show_and_only_changes_are_written(ws, form, preset):
    preset(RICH, "base.yaml")
    child = form("extends: base.yaml")
    assert (shown(child)["lr"].text, shown(child)["lr"].inherited) == ("1e-5, 3e-5", True)
    assert shown(child)["rules.1.when"].before == ("size=big → rank=4", "else lr > 2e-5 → skip")
    edited = typed(child, a="5, 6", variants__size__small="width=3", policy__retry__1__times="3")
    assert data(edited) == {
        "extends": "base.yaml",
        "zip": [{"a": [5, 6], "b": [3, 4]}],
        "variants": {"size": {"small": {"width": 3}, "big": {"width": 2, "resources.cpus": 2}}},
        "policy": {"retry": [{"cause": "gpu_oom", "times": 3}]},
    }
    assert len(varying(ws, edited)) == len(varying(ws, child))


def test_changes_go_into_the_chosen_group(ws, form):
    loaded = form("params: {x: 1}\ngroups: {one: {grid: {y: [1, 2]}}, two: {}}", group="one")
    other = regroup(ws, loaded.edit("x", "7").edit("--group", "two"))
    assert data(other)["groups"] == {"one": {"grid": {"y": [1, 2]}, "params": {"x": 7}}, "two": {}}
    assert other.changed and shown(other)["x"].text == "1"
    assert place(ws, loaded.edit("y", "${{ nope }}")) == "y"
    assert place(ws, loaded.edit("--group", "tow")) == "--group"


def test_backend_fields_come_from_the_adapter_and_the_profile(configure, request):
    configure('[profiles.lab]\nkind = "slurm"\naccount = "physics"')
    ws, form = request.getfixturevalue("ws"), request.getfixturevalue("form")
    loaded = form("backend: {kind: local, devices: [4, 5]}\nresources: {gpus: all}")
    assert shown(loaded)["backend.devices"].text == "4, 5"
    moved = typed(loaded, backend="lab", backend__qos="high")
    declared = [f"backend.{s.name}" for s in ws.backend("slurm").traits.settings]
    assert [id for id in shown(moved) if id.startswith("backend.")] == declared
    assert shown(moved)["backend.account"].fallback == "physics"
    assert data(moved)["backend"] == {"kind": "lab", "qos": "high"}
    assert data(moved)["resources"] == {"gpus": 1, "fair_share": True}
    assert data(moved.edit("backend", "local")) == loaded.source.data


def test_another_kind_of_backend_drops_what_rules_set_for_the_old_one(ws, form):
    loaded = form("backend: slurm\nrules: [{set: {backend.partition: big}}]")
    assert quick_preview(ws, loaded.edit("backend", "local")).head[0].kind == "local"


def test_choices_from_the_command_line_show_and_give_way(ws, form):
    loaded = form("grid: {x: [1, 2]}", name="mine", sets=("x=3,4",))
    assert (shown(loaded)["name"].text, varying(ws, loaded)) == ("mine", [("3",), ("4",)])
    made = quick_preview(ws, loaded.edit("name", "other").edit("--set", ""))
    assert (made.preview.name, made.head[0].params["x"]) == ("other", 1)


@pytest.mark.parametrize(
    ("id", "text"),
    [
        ("lr", "0,001"),
        ("lr", "1e-4 2e-4"),
        ("lr", "${{ 1 + }}"),
        ("resources.mem", "80"),
        ("resources.time", "1h, soon"),
        ("resources.gpus", "many"),
        ("backend", "slurn"),
        ("backend.max_parallel", "x"),
        ("run.launcher", "torchrum"),
        ("policy.max_parallel", "0"),
        ("policy.retry.1.cause", "oom"),
        ("variants.size.small", "width=1 depth=2"),
        ("variants.size.small", "resources.gpsu=1"),
        ("rules.1.set", "resources.mem=80"),
        ("rules.2.when", "lrr > 1"),
        ("metric.goal", "up"),
    ],
)
def test_an_error_belongs_to_its_field(ws, form, id, text):
    assert place(ws, form(RICH).edit(id, text)) == id


@pytest.mark.parametrize(
    "text",
    [
        "grid: 3",
        "rules: {a: 1}",
        "rules: [3]",
        "zip: [3]",
        "variants: {a: 3}",
        "policy: 3",
        "backend: [1]",
        "extends: nowhere.yaml",
        "search: {space: 3}",
        "groups: 3",
        "run: train.py",
        "policy: {retry: 3}",
    ],
)
def test_a_preset_of_the_wrong_shape_opens_and_keeps_its_mistake(ws, form, text):
    loaded = form(text).edit("name", "other")
    assert shown(loaded)["name"].text == "other"
    assert data(loaded) == loaded.source.data | {"name": "other"}
    with pytest.raises(InputError):
        quick_preview(ws, loaded)


ODD = [
    *("", " ", "1", "1, 2", "a", "a.b", "null", "{}", "[]", "[", '"', "a=1", "a={b: 1}", "skip"),
    *("else", "true", "1 to 2", "${{ x }}", "range(3)", "slurm", "local", "{a: 1}", "run.x", "é"),
]


def test_any_typing_gives_trials_or_an_error_that_can_be_shown(ws, form):
    start, random = form(RICH), Random(0)
    for _ in range(40):
        edited = start
        for _ in range(6):
            field, text = random.choice(edited.fields()), random.choice(ODD)
            with contextlib.suppress(InputError):
                if field.adds:
                    edited = edited.add(field.id, text)[0]
                elif field.is_key and random.random() < 0.2:
                    edited = edited.pair(field.id, random.choice(["lr", "a", None]))
                else:
                    edited = edited.edit(field.id, text)
            ids = [row.field.id for row in rows(edited)]
            try:
                made = quick_preview(ws, edited)
                assert len(made.head) == min(totals_of(made.preview).count, 60)
            except InputError as error:
                assert field_of(error.problems[0], edited, rows(edited)) in (*ids, None)


def test_pairing_moves_no_row(form):
    edited = typed(form("params: {lr: 1, bs: 2, wd: 3, steps: 4}"), wd="1, 2", steps="3, 4")
    paired = edited.pair("wd", "steps")
    assert list(shown(paired)) == list(shown(paired.pair("wd", None))) == list(shown(edited))
    assert list(shown(paired.add("+key", "seed")[0]))[8:13] == ["lr", "bs", "wd", "steps", "seed"]


@pytest.mark.parametrize(
    ("text", "remark"), [("a100, h100", "2 values"), ("1, 2", "2 numbers"), ("1, a", "2 mixed")]
)
def test_a_list_says_what_it_holds(text, remark):
    assert field_text.understood(text)[0] == remark


def test_a_row_says_when_the_command_line_overrides_it(form):
    opened = form("grid: {seed: [1, 2], lr: [1, 2]}", sets=("seed=5,6",))

    def remarks(form):
        return [row.remark for row in rows(form) if row.field.id in ("seed", "lr")]

    assert remarks(opened) == ["--set wins", "2 numbers"]
    assert remarks(opened.edit("--set", "")) == ["2 numbers", "2 numbers"]
