"""The store's races on a real network file system, from two clients, as an ordinary user."""

import json
import subprocess

WRITER = """
import sys, pathlib
from ftsweep.store import decisions, folder, journal
sweep = folder.Folder(pathlib.Path("state"), "s")
sweep.create()
log = journal.Journal(sweep)
print(flush=True), input()
for n in range(40):
    while not log.publish([decisions.Noted(f"{sys.argv[1]} {n}")]):
        log.refresh()
"""
READER = """
import json, pathlib
from ftsweep.store import folder, journal
log = journal.Journal(folder.Folder(pathlib.Path("state"), "s"))
log.refresh()
print(json.dumps([text for _, text in log.ledger.history]))
"""
CLAIMER = """
import sys
from ftsweep.runner import records
print(flush=True), input()
for n in range(150):
    if records.publish(f"./{n}.claim", sys.argv[1].encode()):
        print(n)
"""


def race(home, program):
    """Start two copies on each host at one moment, and return their outputs by name."""
    users = {"a1": home.a, "b1": home.b, "a2": home.a, "b2": home.b}
    racers = {}
    for name, user in users.items():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        racers[name] = user.start("python", "-c", program, name, **pipes)
        racers[name].stdout.readline()
    for racer in racers.values():
        print(file=racer.stdin, flush=True)
    outputs = {name: racer.communicate(timeout=300)[0] for name, racer in racers.items()}
    assert [racer.returncode for racer in racers.values()] == [0] * 4
    return outputs


def test_the_hosts_differ_in_name_client_processes_and_clock(shared_home):
    facts = "import os, time; print(os.getuid(), os.uname()[1], os.stat('.').st_dev,"
    facts += " os.readlink('/proc/self/ns/pid'), time.time())"
    clock = shared_home.clock_of_b(ahead=3600)
    a, b = (
        user.run("python", "-c", facts, env=clock).stdout.split()
        for user in (shared_home.a, shared_home.b)
    )
    assert a[0] == b[0] != "0"
    assert all(ours != theirs for ours, theirs in zip(a[1:4], b[1:4], strict=True))
    assert 3600 < float(b[4]) - float(a[4]) < 3900


def test_racing_writers_lose_no_decision(shared_home):
    names = race(shared_home, WRITER)
    for user in (shared_home.a, shared_home.b):
        notes = json.loads(user.run("python", "-c", READER).stdout)
        assert sorted(notes) == sorted(f"{name} {n}" for name in names for n in range(40))


def test_each_claim_has_one_winner(shared_home):
    won = [(int(n), name) for name, out in race(shared_home, CLAIMER).items() for n in out.split()]
    shared_home.a.run("ls")  # a listing makes the client forget the names that it had missed
    assert sorted(won) == [(n, (shared_home.path / f"{n}.claim").read_text()) for n in range(150)]


def test_a_sweep_submitted_on_one_host_is_read_on_the_other(shared_home):
    preset = "run: {command: [sh, -c, 'echo step 1 loss=0.5'], flags: none}\ngrid: {i: [1, 2]}\n"
    shared_home.b.run("tee", "s.yaml", input=preset)
    shared_home.b.run("ftsweep", "submit", "s.yaml", "--yes", "--wait")
    trials = json.loads(shared_home.a.run("ftsweep", "status", "s", "--json").stdout)["trials"]
    assert {(trial["state"], trial["metrics"]["loss"]) for trial in trials} == {("succeeded", 0.5)}
