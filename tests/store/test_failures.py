"""A failed read or write is named for what it is, and room is looked after."""

import builtins
import errno
import os
from pathlib import Path

import pytest

from ftsweep.engine.open_sweep import open_sweep
from ftsweep.runner import records
from ftsweep.service.disk.space import low_space
from ftsweep.service.sweeps import list_sweeps, remove_sweep
from ftsweep.store import decisions as d
from ftsweep.store.failures import Unavailable, Unwritable
from ftsweep.store.folder import Folder
from ftsweep.store.journal import Journal
from ftsweep.sweep.trial import Resources, Trial


@pytest.fixture
def journal(ws, monkeypatch):
    monkeypatch.setattr(records, "_PAUSES", (0, 0, 0))
    folder = Folder(ws.home, "s")
    folder.create()
    journal = Journal(folder)
    journal.publish([d.Opened("s", "/", 1.0)])
    return journal


def make_stale(monkeypatch, times):
    errors, real = iter(range(times)), builtins.open

    def stale(path, *args, **options):
        if str(path).endswith("000001.json") and next(errors, None) is not None:
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path)
        return real(path, *args, **options)

    monkeypatch.setattr(builtins, "open", stale)


def test_one_stale_handle_is_tried_again(journal, ws, monkeypatch):
    make_stale(monkeypatch, 1)
    assert open_sweep(ws, "s").ledger.length == 1


def test_a_lasting_one_is_named_and_is_no_reason_to_remove_a_sweep(journal, ws, monkeypatch):
    make_stale(monkeypatch, 1000)
    with pytest.raises(Unavailable, match=r"(?s)Stale file handle.*try again") as raised:
        remove_sweep(ws, "s", force=True)
    assert "damaged" not in str(raised.value) and journal.folder.path.exists()
    assert "Stale file handle" in list_sweeps(ws)[0].damage


@pytest.mark.parametrize(
    ("call", "number", "advice"),
    [
        ("fsync", errno.EDQUOT, "Free some space"),
        ("fsync", errno.EROFS, "a host that can write"),
        ("fsync", errno.EACCES, "owner and permissions"),
        ("link", errno.EPERM, "no hard links"),
    ],
)
def test_each_failed_write_has_its_own_advice(journal, monkeypatch, call, number, advice):
    def fail(*args):
        raise OSError(number, os.strerror(number), *((args[0], None, args[1]) if args[1:] else ()))

    monkeypatch.setattr(os, call, fail)
    with pytest.raises(Unwritable, match=advice) as raised:
        journal.publish([d.Noted("x")])
    assert ("Free some space" in str(raised.value)) == (number == errno.EDQUOT)


@pytest.mark.parametrize(
    ("blocks", "files", "said"),
    [(2**20, 9, []), (2**10, 9, ["only 4.0 MiB free"]), (2**20, 3, ["only 3 more files"])],
)
def test_little_room_is_pointed_out_once(tmp_path, monkeypatch, blocks, files, said):
    room = os.statvfs_result((4096, 4096, 2**30, blocks, blocks, 2**30, files, files, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: room)
    (tmp_path / "out").mkdir()
    trial = Trial(
        id="t", name="t", dir=f"{tmp_path}/out/t", workdir="/", kind="local", resources=Resources()
    )
    found = [problem.message for problem in low_space(tmp_path / "state", [trial])]
    assert len(found) == len(said) and all(map(str.__contains__, found, said))


def test_logs_are_kept_on_scratch_and_go_with_their_sweep(lab, cli, ws, tmp_path):
    lab.backend["log_dir"] = "$SCRATCH/logs"
    lab.submit("--wait", env={"SCRATCH": str(tmp_path / "scratch")})
    (log,) = Path(tmp_path, "scratch", "logs").glob("s-*/*.log")
    assert '"loss": 2.0' in log.read_text() and lab.trials()[0]["metrics"]["loss"] == 2
    remove_sweep(ws, "s")
    assert not os.listdir(tmp_path / "scratch" / "logs")


def test_a_sweep_is_not_taken_for_removed_when_its_first_file_shows_another_time(journal):
    journal.refresh()
    os.utime(journal.folder.decisions / "000001.json", (5, 5))
    assert journal.publish([d.Noted("x")])
