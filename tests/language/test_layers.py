"""Rules, `extends`, groups, `--set` and the choice of a backend."""

from pathlib import Path

import msgspec

from ftsweep.expansion.grid import Grid
from ftsweep.expansion.resolve import fold, group_names
from ftsweep.language.inheritance import relocated
from ftsweep.language.preset import dump_preset
from ftsweep.sweep.recipe import Recipe
from tests.support.language import (
    CREATED,
    TRAITS,
    commands,
    grid,
    load,
    one,
    problem,
    site,
    trials,
)

BASE = """
run: {command: train}
params: {a: 1, data: "${{ preset.dir }}/d.txt"}
grid: {b: [1, 2]}
rules: [{set: {r: base}}]
groups:
  small: {params: {b: 7}}
"""


def values(key, source, *sets, **options):
    return [trial.params.get(key) for trial in trials(source, *sets, **options)]


def test_axes_go_in_written_order_with_the_last_fastest():
    text = "variants: {v: {x: {a: 1}, y: {a: 2}}}\ngrid: {b: [1, 2], c: 3}"
    assert [trial.name for trial in trials(text)] == ["x_b1", "x_b2", "y_b1", "y_b2"]


def test_every_matching_rule_applies_and_sees_those_above():
    text = """
        grid: {n: [1, 2]}
        params: {batch: 8, double: "${{ batch * 2 }}"}
        rules:
          - {when: n == 2, set: {batch: "${{ batch // 2 }}"}}
          - {when: double == 8, set: {batch: "${{ batch + 1 }}"}}
    """
    assert commands(text) == [
        "train --batch 8 --double 16 --n 1",
        "train --batch 5 --double 10 --n 2",
    ]


def test_else_chains():
    text = """
        grid: {model: [a-xl, a-xxl, b]}
        rules:
          - {when: {model: "*xxl"}, set: {size: 3}}
          - {else: true, when: {model: "*xl"}, set: {size: 2}}
          - {else: yes, set: {size: 1}}
          - {when: {model: b}, skip: no}
    """
    assert values("size", text) == [2, 3, 1]


def test_a_mapping_matches_numbers_nulls_and_all_of_its_entries():
    text = """
        grid: {lr: [0.0001, 1], flag: [true, 1, null]}
        rules: [{when: {lr: 1e-4, flag: [true, null]}, skip: true}]
    """
    assert [tuple(t.varying.values()) for t in trials(text)] == [
        *[("0.0001", "1"), ("1", "true"), ("1", "1"), ("1", "null")]
    ]


def test_any_section_can_be_swept():
    text = """
        backend: cluster
        params: {env.name: x, tag: "${{ vars.v }}"}
        zip:
          resources.gpu: [a100, h100]
          env.A: [1, null]
          run.launcher: [none, deepspeed]
          backend.extra.nice: [null, 9]
          vars.v: [p, q]
        run: {command: t.py}
    """
    first, second = trials(text)
    assert first.argv == ("python3", "t.py", "--env.name", "x", "--tag", "p")
    assert (first.env, second.env, second.unset) == ({"A": "1"}, {}, ("A",))
    assert (second.argv[0], second.resources.gpu) == ("deepspeed", "h100")
    assert first.settings["extra"] == {"comment": "hi"}
    assert (second.settings["account"], second.settings["extra"]["nice"]) == ("lab", 9)


def test_lists_and_mappings_as_values():
    text = "grid:\n  m: [[q, v], [k]]\n  opt: [{name: sgd, momentum: 0.9}, {name: adam}]"
    assert commands(text)[1:3] == [
        "train --m q v --opt.name adam",
        "train --m k --opt.name sgd --opt.momentum 0.9",
    ]


def test_extends_merges_replaces_and_appends(tmp_path):
    Path("shared").mkdir()
    Path("shared/base.yaml").write_text(BASE)
    Path("mine.yaml").write_text(
        "extends: shared/base.yaml\ngrid: {a: [5, 6]}\nparams: {b: 3}\n"
        "rules: [{set: {r: '${{ r }}+mine'}}]\ngroups: {tiny: {extends: small, params: {a: 0}}}"
    )
    data = f"--data {tmp_path}/shared/d.txt"
    assert commands(Path("mine.yaml")) == [
        f"train --a {a} {data} --b 3 --r base+mine" for a in (5, 6)
    ]
    trial = one(Path("mine.yaml"), group="tiny")
    assert (trial.params["a"], trial.params["b"]) == (0, 7)
    assert trial.dir.startswith(f"{tmp_path}/runs/mine-tiny/")
    assert group_names(load(Path("mine.yaml")), site()) == ["small", "tiny"]
    assert fold(load(Path("mine.yaml")), None, site())["grid"] == {"a": [5, 6]}


def test_a_recipe_outlives_its_files():
    Path("base.yaml").write_text(BASE + "env: {A: 1e-4}")
    Path("c.json").write_text('{"a": 0}')
    made = grid("extends: base.yaml\nrun: {config: c.json}", "a=1.50")
    stored = msgspec.json.decode(msgspec.json.encode(made.recipe), type=Recipe)
    Path("base.yaml").unlink()
    Path("c.json").unlink()
    assert list(Grid(stored, TRAITS["local"], CREATED)) == list(made)


def test_a_preset_saved_elsewhere_means_the_same():
    Path("base.yaml").write_text(BASE)
    Path("a.yaml").write_text("extends: base.yaml\nparams: {x: '${{ preset.dir }}/x'}")
    Path("far").mkdir()
    Path("far/a.yaml").write_text(dump_preset(relocated(load(Path("a.yaml")), site().workdir)))
    assert trials(Path("far/a.yaml")) == trials(Path("a.yaml"))


def test_mistakes_in_layers():
    Path("a.yaml").write_text("extends: b.yaml")
    Path("b.yaml").write_text("\nextends: a.yaml")
    assert str(problem(Path("a.yaml"))).startswith(f"{Path.cwd()}/b.yaml:2: extends:")
    assert "neither a file" in problem("extends: nothing").message
    assert problem(BASE, group="smal").remedy == "Did you mean small?"
    assert "each other" in problem("groups: {a: {extends: b}, b: {extends: a}}", group="a").message
    Path("b.yaml").write_text("run: {command: t}\nresources: {mem: 1}")
    assert (problem(Path("a.yaml")).file, problem(Path("a.yaml")).line) == (
        f"{Path.cwd()}/b.yaml",
        2,
    )


def test_an_error_in_a_group_points_into_the_group():
    text = "rules: [{set: {a: 0}}]\ngroups:\n  g:\n    rules:\n      - {when: 1 / a, skip: true}"
    found = problem(text, group="g")
    assert (found.line, found.field) == (5, "groups.g.rules.1.when")


def test_set_replaces_an_axis_makes_one_and_beats_rules():
    assert values("b", BASE, "b=9") == [9]
    assert values("a", BASE, "b=9", "a=3,4") == [3, 4]
    assert values("r", BASE, "b=9", "r='x,y'") == ["x,y"]
    assert values("a", BASE, "b=9", "a=[3,4]") == [[3, 4]]
    assert values("a", BASE, "b=9", "a=1,2", "a=null") == [None]
    assert problem(BASE, "b").remedy == "Write KEY=VALUE."
    assert str(problem(BASE, "resources.gpus=x")).startswith("--set: resources.gpus:")


def test_set_keeps_pairs_together():
    text = "zip: [{a: [1, 2], b: [3, 4]}]"
    assert "paired with b" in problem(text, "a=5").message
    assert commands(text, "a=5,6", "b=7,8") == ["train --a 5 --b 7", "train --a 6 --b 8"]
    assert "a has 2, b has 1" in problem(text, "a=5,6", "b=7").message


def test_set_picks_variants_and_overrides_their_values():
    text = "variants: {size: {s: {a: 1, b: 1}, m: {a: 2, b: 2}, l: {a: 3}}}"
    assert commands(text, "size=m") == ["train --a 2 --b 2"]
    assert values("a", text, "size=l,s", "a=0") == [0, 0]
    assert "no variant xl" in problem(text, "size=xl").message


def test_another_backend_drops_the_first_ones_settings():
    text = "backend: {kind: slurm, partition: a}\nrules: [{set: {backend.qos: high}}]"
    assert one(text, backend="LOCAL").settings == {}
    settings = one(text, backend="cluster").settings
    assert [settings[key] for key in ("partition", "account", "qos")] == ["a", "lab", "high"]


def test_all_gpus_is_local():
    assert one("resources: {gpus: ALL}").resources.gpus == 4
    assert one("resources: {gpus: all}\nbackend: {devices: [4, 5, 6]}").resources.gpus == 3
    assert "only known on the local" in problem("resources: {gpus: all}", backend="slurm").message


def test_folders(tmp_path):
    trial = one("output: out put\nrun: {command: t, workdir: code}", name="My Run")
    assert (trial.workdir, trial.dir) == (
        f"{tmp_path}/code",
        f"{tmp_path}/code/out put/My-Run/trial",
    )
