import pytest
from msgspec import Struct

from ftsweep.service.planning.preview import preview
from ftsweep.service.starting.import_preset import import_text


class Outcome(Struct):
    format: str
    data: dict
    notes: str
    trials: list

    @property
    def argv(self):
        (trial,) = self.trials
        return list(trial.argv)


@pytest.fixture
def imported(ws):
    """Import text, and preview the preset that comes of it."""

    def run(text="", file="", **given):
        result = import_text(text, file, **given)
        comments = " ".join(result.text.split("\n\n")[0].replace("\n#", " ").split())
        assert all(" ".join(note.split()) in comments for note in result.notes)
        trials = preview(ws, result.preset).trials()
        return Outcome(result.format, result.preset.data, "\n".join(result.notes), trials)

    return run
