"""Definitions for an approval: its recipe, shell and code, each recorded once."""

from __future__ import annotations

import hashlib
import os

import msgspec

from ftsweep.store.decisions import Code, Defined, Origin, Shell
from ftsweep.store.ledger import Ledger
from ftsweep.sweep.recipe import Recipe


def _key(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:12]


class Origins:
    def __init__(self, ledger: Ledger, shell: Shell) -> None:
        self._ledger = ledger
        # Two shells can have the same secrets' names and other values, which we cannot compare.
        self._shell = os.urandom(6).hex() if shell.secrets else _key(shell)
        self.defined = Defined(shells={} if self._shell in ledger.shells else {self._shell: shell})

    def of(self, recipe: Recipe, code: Code) -> Origin:
        origin = Origin(_key(recipe), self._shell, _key(code))
        if origin.recipe not in self._ledger.recipes:
            self.defined.recipes[origin.recipe] = recipe
        if origin.code not in self._ledger.codes:
            self.defined.codes[origin.code] = code
        return origin
