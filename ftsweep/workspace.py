"""Where this user's state and settings are, and the backends that they can reach."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ftsweep.backends.contract import Backend, Host
from ftsweep.config import Config, read_config
from ftsweep.errors import InputError, refuse

if TYPE_CHECKING:
    from ftsweep.expansion.resolve import Site

PRESET_SUFFIXES = (".yaml", ".yml", ".toml")


class Workspace:
    """One user's state folder, config file and working directory.

    Adapters and the preset language are imported when first asked for, to keep start-up short.
    """

    def __init__(self, home: Path, config_path: Path, cwd: Path) -> None:
        self.home = home
        self.config_path = config_path
        self.cwd = cwd
        self._backends: dict[str, Backend] = {}

    @classmethod
    def current(cls) -> Workspace:
        """The workspace that this process's environment and working directory name."""
        try:
            cwd = Path.cwd()
        except OSError:
            raise InputError("The working directory is gone. Change to another.") from None
        home, config = os.environ.get("FTSWEEP_HOME"), os.environ.get("FTSWEEP_CONFIG")
        if not (home and config):
            from platformdirs.unix import Unix

            folders = Unix("ftsweep")
            home = home or folders.user_state_dir
            config = config or f"{folders.user_config_dir}/config.toml"
        return cls(cwd / os.path.expanduser(home), cwd / os.path.expanduser(config), cwd)

    @functools.cached_property
    def config(self) -> Config:
        return read_config(self.config_path)

    def forget_config(self) -> None:
        """Have the config file read again when it is next needed."""
        for cached in ("config", "site"):
            self.__dict__.pop(cached, None)

    @property
    def kinds(self) -> Collection[str]:
        """The installed backends."""
        from ftsweep.backends.registry import Installed

        return Installed()

    def backend(self, kind: str) -> Backend:
        """A kind's adapter, which is made once."""
        if kind not in self._backends:
            from ftsweep.backends.registry import adapter

            host = Host(self.home / "cache" / kind, self.config.timing)
            self._backends[kind] = adapter(kind)(host)
        return self._backends[kind]

    def settings(self, name: str) -> tuple[str, dict[str, Any]]:
        """The kind and the checked settings of a profile, or of a kind with its defaults."""
        from ftsweep.expansion.resolve import check_settings

        profiles = self.config.profiles
        settings = dict(profiles.get(name) or {"kind": name})
        kind = settings.pop("kind").lower()
        if name not in profiles and kind not in self.kinds:
            remedy = f"Choose from {', '.join([*profiles, *self.kinds])}."
            raise refuse(f"there is no profile or backend named {name!r}", remedy)
        traits = self.backend(kind).traits
        return kind, check_settings(settings, traits, str(self.config_path), f"profiles.{name}")

    @property
    def preset_folders(self) -> dict[str, Path]:
        """Where a preset is looked for by name, in order: `personal`, then `bundled`."""
        import ftsweep.presets

        return {
            "personal": self.config_path.parent / "presets",
            "bundled": Path(ftsweep.presets.__file__).resolve().parent,
        }

    def find_preset(self, name: str) -> Path | None:
        """The file of a personal or bundled preset."""
        for folder in self.preset_folders.values():
            for suffix in PRESET_SUFFIXES:
                if os.path.isfile(path := folder / f"{name}{suffix}"):
                    return path
        return None

    @functools.cached_property
    def site(self) -> Site:
        """What a preset may refer to on this machine."""
        from ftsweep.expansion.resolve import Site

        return Site(
            workdir=str(self.cwd),
            python=sys.executable,
            profiles=self.config.profiles,
            kinds=self.kinds,
            traits=lambda kind: self.backend(kind).traits,
            all_gpus=_all_gpus,
            find_preset=self.find_preset,
        )


def _all_gpus(settings: Mapping[str, Any]) -> int:
    from ftsweep.backends.local.devices import pool

    return len(pool(settings))
