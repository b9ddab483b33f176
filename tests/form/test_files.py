"""Saving, drafts and suggestions, on real files."""

import os
import stat
from pathlib import Path

import pytest

from ftsweep.errors import InputError
from ftsweep.expansion.resolve import Choices
from ftsweep.form import drafts, suggestions
from ftsweep.form import save as saving
from ftsweep.form.live_preview import quick_preview
from ftsweep.form.open import open_form


def save(ws, form, name):
    return saving.save(ws, saving.plan(ws, form, name))


def ids(ws, form):
    return [trial.id for trial in quick_preview(ws, form).head]


@pytest.mark.parametrize("name", ["other place/copy.yaml", "copy.toml", "deep/er/copy"])
def test_a_preset_saved_elsewhere_means_the_same_files(ws, form, preset, name):
    preset("grid: {lr: [1e-5, 3e-5]}\nparams: {gone: 1}", "my sweeps/base.yaml")
    text = "extends: base.yaml\nparams:\n  data: ${{ preset.dir }}/d.jsonl\n  gone: null"
    loaded = form(text, "my sweeps/child.yaml")
    saved = save(ws, loaded, name)
    assert ids(ws, saved) == ids(ws, loaded) and not saved.changed
    assert quick_preview(ws, saved).head[0].params["data"] == str(ws.cwd / "my sweeps/d.jsonl")


def test_a_new_form_is_saved_here_and_still_finds_the_bundled_data(ws):
    new = open_form(ws, None, Choices())
    assert saving.suggested_path(ws, new.edit("name", "mine")) == "mine.yaml"
    assert os.path.isfile(quick_preview(ws, save(ws, new, "mine.yaml")).head[0].params["dataset"])


def test_comments_stay_until_something_changes(ws, form):
    loaded = form("grid: {lr: [1, 2]}  # why\n")
    copy = saving.plan(ws, loaded, "copy.yaml")
    assert "# why" in copy.text and not (copy.loses_comments or copy.overwrites)
    edited = saving.plan(ws, loaded.edit("lr", "3"), "tiny.yaml")
    assert edited.loses_comments and edited.overwrites
    assert saving.plan(ws, form("", "bare.yaml"), "tiny.yaml").loses_comments


def test_saving_keeps_a_link_and_the_mode(ws, form):
    loaded = form("grid: {lr: [1, 2]}")
    os.chmod("tiny.yaml", 0o640)
    os.symlink("tiny.yaml", "link.yaml")
    save(ws, loaded.edit("lr", "7, 8"), "link.yaml")
    assert Path("link.yaml").is_symlink() and "[7, 8]" in Path("tiny.yaml").read_text()
    assert stat.S_IMODE(os.stat("tiny.yaml").st_mode) == 0o640


def test_a_failed_save_leaves_the_old_file_and_no_other(ws, form, monkeypatch):
    planned = saving.plan(ws, form("grid: {lr: [1, 2]}").edit("lr", "7"), "tiny.yaml")
    before = {path.name: path.read_text() for path in Path().iterdir()}

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        saving.save(ws, planned)
    assert {path.name: path.read_text() for path in Path().iterdir()} == before


def test_a_file_that_appears_after_the_question_is_not_overwritten(ws, form):
    planned = saving.plan(ws, form(""), "new.yaml")
    Path("new.yaml").write_text("theirs")
    with pytest.raises(InputError, match="just been created"):
        saving.save(ws, planned)
    assert Path("new.yaml").read_text() == "theirs"


def test_a_preset_is_not_saved_over_the_one_that_it_extends(ws, form, preset):
    preset("", "base.yaml")
    with pytest.raises(InputError, match="needs another name"):
        saving.plan(ws, form("extends: base.yaml"), "base.yaml")


def kept(ws, form):
    keeper = drafts.DraftWriter(ws, drafts.draft_id(ws, form.source))
    keeper.want(form)
    keeper.write()
    return drafts.listed(ws)[0]


def test_a_draft_keeps_pairs_new_rows_and_unfinished_text(ws, form):
    edited, _ = form("grid: {a: [1e-5, 2], b: [3, 4]}").pair("a", "b").add("+key", "c=range(1,")
    restored = drafts.restore(ws, kept(ws, edited))
    assert restored.typed["c"] == "range(1," and restored.changed
    assert ids(ws, restored.edit("c", "5")) == ids(ws, edited.edit("c", "5"))


def test_a_draft_holds_no_secret(ws, form):
    edited, _ = form("env: {HF_TOKEN: first-secret, A: b}").add("+env", "API_KEY=second-secret")
    assert set(kept(ws, edited).withheld) == {"env.HF_TOKEN", "env.API_KEY"}
    (path,) = ws.home.glob("drafts/*")
    assert "-secret" not in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_draft_leaves_out_what_the_preview_warns_of_and_no_more(ws, form):
    text = "env: {TEXT_KEY: text}\nparams: {hub_token: hush, pad_token: pad}\n"
    text += "run: {command: t.py, setup: export WANDB_API_KEY=hush}"
    draft = kept(ws, form(text).edit("name", "x"))
    assert set(draft.withheld) == {"params.hub_token", "run.setup"}
    assert "TEXT_KEY" in draft.source and "hush" not in draft.source + draft.base


def test_a_damaged_draft_is_passed_over(ws, form):
    kept(ws, form("").edit("name", "x"))
    next(ws.home.glob("drafts/*")).write_text('{"time": ')
    assert drafts.listed(ws) == []


def test_suggestions_come_from_use_config_files_and_cache(configure, ws, form):
    configure('[suggestions]\nmodel = ["lab/ours"]')
    for name in ("models--org--big-1b", "datasets--org--chat", ".locks"):
        Path(os.environ["HF_HUB_CACHE"], name).mkdir()
    for name in ("ckpt/a/config.json", "ckpt/a/model.safetensors", "data/a, b.jsonl"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    ws.home.mkdir(parents=True, exist_ok=True)
    suggestions.remember(ws, quick_preview(ws, form("params: {model: used/before}")).head)
    found = {k: [(o.text, o.note) for o in v] for k, v in suggestions.gather(ws).items()}
    assert found["model"] == [
        ("used/before", "recent"),
        ("lab/ours", "config"),
        ("ckpt/a", "local"),
        ("org/big-1b", "cached"),
    ]
    assert found["dataset"] == [('"data/a, b.jsonl"', "local"), ("org/chat", "cached")]


def test_saving_knows_when_the_file_has_changed_on_disk(ws, form):
    edited = form("params: {steps: 200, lr: 1}").edit("lr", "2")
    file = Path(edited.source.file)
    assert not saving.plan(ws, edited, str(file)).loses_edits
    file.write_text(file.read_text().replace("200", "999"))
    assert saving.plan(ws, edited, str(file)).loses_edits
    assert not saving.plan(ws, edited, "another.yaml").loses_edits
