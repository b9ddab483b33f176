"""From a preset and the user's choices to a recipe, which needs no file any more."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from ftsweep import debug
from ftsweep.errors import InputError, Place, suggest
from ftsweep.expansion.building.trial_builder import TrialBuilder
from ftsweep.expansion.building.trial_parts import text_of
from ftsweep.expansion.key_values import KeyValues
from ftsweep.language import files, keys, validate
from ftsweep.language.evaluations import check_choices, drop_settings, read_evaluations
from ftsweep.language.expressions.templates import has_expression
from ftsweep.language.inheritance import ancestry, fold_layers, groups_of
from ftsweep.language.layer import Entries, Layer
from ftsweep.language.notify import read_notify
from ftsweep.language.overrides import apply_sets
from ftsweep.language.preset import Preset, dump_preset
from ftsweep.language.read_layer import LayerReader
from ftsweep.language.search_space import read_search
from ftsweep.language.sweep_options import read_metric, read_policy
from ftsweep.language.syntax.yaml_io import load_yaml
from ftsweep.language.values import plain
from ftsweep.sweep.names import legal
from ftsweep.sweep.recipe import Draw, Recipe, Search
from ftsweep.sweep.traits import Traits

MAX_COMBINATIONS = 1_000_000


class Choices(Struct, frozen=True):
    """`--group`, `--backend`, `--name` and `--set`."""

    group: str | None = None
    backend: str | None = None
    name: str | None = None
    sets: tuple[str, ...] = ()


class Site(Struct, frozen=True):
    """What a preset may refer to on this machine."""

    workdir: str
    python: str
    profiles: Mapping[str, Mapping[str, Any]]  # each with its `kind`
    kinds: Collection[str]
    traits: Callable[[str], Traits]
    all_gpus: Callable[[Mapping[str, Any]], int]  # given the local backend's settings
    find_preset: Callable[[str], Path | None]


def fold(preset: Preset, group: str | None, site: Site) -> dict[str, Any]:
    """`extends`, the file and the group as one preset with dotted keys. Only shapes are checked."""
    return fold_layers(preset, group, site.workdir, site.find_preset).data()


def preset_of(recipe: Recipe) -> Preset:
    """A recipe as a preset with the same trials, under its sweep's name and with `--set` in it."""
    layer = recipe_layer(recipe, None)
    for rule in layer.rules:
        rule.sets = {key: entry for key, entry in rule.sets.items() if key not in layer.forced}
    if recipe.check:
        layer.options["check"] = True
    return Preset(layer.data())


def group_names(preset: Preset, site: Site) -> list[str]:
    """A preset's own groups and those that it inherits."""
    presets = ancestry(preset, site.workdir, site.find_preset)
    return list({name: None for each in presets for name in groups_of(each)})


def resolve(preset: Preset, choices: Choices, site: Site) -> Recipe:
    """Fold, check and freeze a preset. Raises InputError, with the file, line, field and remedy."""
    with Place(file=preset.file):
        layer = fold_layers(preset, choices.group or None, site.workdir, site.find_preset)
        kind, profile = _choose_backend(layer, choices.backend, site)
        traits = site.traits(kind)
        layer.options["name"] = _sweep_name(layer, preset, choices)
        check = layer.options.pop("check", False)  # not in the text, which older releases read
        written = layer.data()
        apply_sets(layer, choices.sets)
        search = read_search(layer)
        _check_size(layer, search)
        text = dump_preset(Preset(written))

        recipe = Recipe(
            name=layer.options["name"],
            description=layer.options.get("description", ""),
            source=preset.file,
            workdir=site.workdir,
            python=site.python,
            text=text,
            sets=tuple(choices.sets),
            kind=kind,
            profile=profile,
            profile_settings=check_settings(
                site.profiles[profile] if profile else {}, traits, "", f"profiles.{profile}"
            ),
            metric=read_metric(layer.options.get("metric", {}), layer.locate),
            search=search,
            notify=read_notify(layer.options.get("notify"), layer.locate),
            check=check,
            snapshot=layer.options.get("snapshot", False),
            evaluations=read_evaluations(layer, traits),
        )
        check_choices(recipe, layer)
        if kind == "local" and re.search(r"\ball\b", " ".join((text, *choices.sets)), re.I):
            recipe = structs.replace(recipe, all_gpus=_all_gpus(layer, recipe, traits, site))
        key_values = build_key_values(layer, recipe, traits, created=0, draws=None)
        policy = read_policy(layer.options.get("policy", {}), layer.locate, key_values.check_change)
        return structs.replace(
            recipe, policy=policy, files=_read_files(TrialBuilder(key_values, taken={}, earlier=()))
        )


def build_key_values(
    layer: Layer,
    recipe: Recipe,
    traits: Traits,
    created: float,
    draws: Sequence[Draw] | None,
    changes: Entries | None = None,
) -> KeyValues:
    """`KeyValues`, with an InputError where expressions are chained too deeply for Python."""
    try:
        return KeyValues(layer, recipe, traits, created, draws, changes)
    except RecursionError:
        raise Place(file=recipe.source).error(
            "too many expressions build on one another", "Write some of the values out."
        ) from None


def _all_gpus(layer: Layer, recipe: Recipe, traits: Traits, site: Site) -> int:
    """What `gpus: all` means with the local backend's fixed settings."""
    settings = dict(recipe.profile_settings)
    for key, entry in layer.fixed.items():
        name = key.removeprefix("backend.")
        if name != key and not has_expression(entry.value):
            settings.pop(name, None)
            if entry.value is not None:
                with entry.place:
                    settings[name] = validate.check_value(key, entry.value, traits)
    return site.all_gpus(settings)


def _sweep_name(layer: Layer, preset: Preset, choices: Choices) -> str:
    if choices.name:
        return legal(choices.name)
    name = layer.options.get("name") or os.path.splitext(os.path.basename(preset.file))[0]
    if "${{" in name:
        raise layer.locate("name").error("a sweep's name has no expressions", "Use --name.")
    return legal("-".join(part for part in (name or "sweep", choices.group) if part))


def _find_backend(name: str, site: Site) -> tuple[str, str] | None:
    """The kind and the profile. A profile may have the name of a kind."""
    for profile in sorted(site.profiles, key=lambda profile: profile != name):
        if profile.lower() == name.lower():
            kind = str(site.profiles[profile].get("kind", profile)).lower()
            if kind not in site.kinds:
                place = Place(f"profiles.{profile}.kind")
                raise place.error(f"{kind} is not a backend", suggest(kind, site.kinds))
            return kind, profile
    return (name.lower(), "") if name.lower() in site.kinds else None


def _choose_backend(layer: Layer, chosen: str | None, site: Site) -> tuple[str, str]:
    written = layer.options.get("backend")
    name = chosen or written or "local"
    found = _find_backend(name, site)
    if not found:
        raise (Place(file="--backend") if chosen else layer.locate("backend")).error(
            f"{name} is neither a backend nor a profile",
            suggest(name, [*site.kinds, *site.profiles]),
        )
    if chosen and written:
        before = _find_backend(written, site)
        if not before or before[0] != found[0]:
            _drop_settings(layer, site.traits(found[0]))
    layer.options["backend"] = found[1] or found[0]
    return found


def _drop_settings(layer: Layer, traits: Traits) -> None:
    """Leave out what was written for another kind of backend."""
    known = {setting.name for setting in traits.settings}
    for table in (*layer.tables(), *(axis.columns for axis in layer.axes)):
        for key in [key for key in table if key.startswith("backend.")]:
            if key.split(".")[1] not in known:
                del table[key]
    layer.axes = [axis for axis in layer.axes if axis.columns or axis.bundles]
    drop_settings(layer, known)


def check_settings(
    settings: Mapping[str, Any], traits: Traits, file: str = "", field: str = ""
) -> dict[str, Any]:
    """A profile's settings, checked, without `kind` and with the defaults filled in."""
    flat = {}
    for name, value in keys.flatten(plain(settings)):
        if name != "kind" and value not in (None, {}):
            with Place(f"{field}.{name}".lstrip("."), file):
                flat[name] = validate.check_value(f"backend.{name}", value, traits)
    return keys.nest_settings(flat, traits)


def _check_size(layer: Layer, search: Search | None) -> None:
    axes = [axis for axis in layer.axes if axis.kind != "search"]
    sizes = [len(axis.bundles or next(iter(axis.columns.values())).value) for axis in axes]
    sizes += [search.trials] if search else []
    if math.prod(sizes) > MAX_COMBINATIONS:
        shown = " x ".join(map(str, sizes[:12])) + (" x ..." if len(sizes) > 12 else "")
        raise axes[0].place.error(
            f"the axes make over {MAX_COMBINATIONS:,} combinations ({shown})",
            "Shorten the lists, pair some under zip, or sample them with search.",
        )


def _read_files(builder: TrialBuilder) -> dict[str, str]:
    """The text of every base file that some trial names.

    Where jobs see our files a missing config is only a warning, so a starter previews anywhere.
    """
    key_values, workdir, texts = builder.key_values, builder.parts.home, {}
    wanted = [f"backend.{s.name}" for s in key_values.traits.settings if s.type == "file"]
    for key in (key for key in ("run.config", *wanted) if key in key_values.keys):
        for positions in builder.cover(key_values.cells[key], workdir):
            if not (name := text_of(key_values.cells[key].at(positions))):
                continue
            path = files.absolute(name, workdir.at(positions))
            if path not in texts and os.path.exists(path):
                texts[path] = files.read_text(path)
            elif path not in texts and (key != "run.config" or not key_values.traits.shares_files):
                raise key_values.place(key, positions).error(
                    f"{path} does not exist", "Check the path."
                )
    return texts


def recipe_layer(recipe: Recipe, preset: Preset | None) -> Layer:
    """A recipe's text and `--set` as one layer. What `preset` also has gets its place there."""
    places: dict[tuple[str, str], Place] = {}
    if preset:
        with debug.ignoring(InputError):  # it only supplies line numbers
            _collect_places(preset, recipe.name, places)

    def locate(path: str, value: Any) -> Place:
        found = places.get(_entry_mark(path, value)) if places else None
        return found or Place(path, recipe.source)

    layer = Layer()
    layer.add(LayerReader(load_yaml(recipe.text, recipe.source), locate).layer)
    apply_sets(layer, recipe.sets)
    return layer


def _collect_places(preset: Preset, sweep: str, places: dict[tuple[str, str], Place]) -> None:
    """Note where each entry is written. The group that the sweep is named for counts most."""

    def read(data: dict[str, Any], group: str | None) -> None:
        prefix = "" if group is None else f"groups.{group}."
        chosen = group is None or sweep.endswith(group)

        def note(path: str, value: Any) -> Place:
            place = preset.place(prefix + path)
            if chosen or _entry_mark(path, value) not in places:
                places[_entry_mark(path, value)] = place
            return place

        LayerReader(data, note, group=group is not None)

    groups = groups_of(preset)
    names = sorted(groups, key=sweep.endswith)
    for name in names[:-1]:
        read(groups[name], name)
    read(preset.data, None)
    for name in names[-1:]:
        read(groups[name], name)


def _entry_mark(path: str, value: Any) -> tuple[str, str]:
    """What an entry is known by both in a preset and in the recipe that was folded from it."""
    alone = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(alone, dict):
        alone = dict(keys.flatten(alone))
    return re.sub(r"^(rules|zip)\.\d+", r"\1", path), repr(alone)
