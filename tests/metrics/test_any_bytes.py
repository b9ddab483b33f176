"""No content raises, hangs or grows memory, and no cut changes what a log says."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from ftsweep.logs.failure_causes import diagnose, find_error
from ftsweep.metrics.cache import MetricCache
from ftsweep.metrics.curves import Numbers
from ftsweep.metrics.stdout.scanner import LONGEST_LINE
from ftsweep.metrics.stdout.steps import Hints, StepFinder
from ftsweep.sweep.recipe import Metric
from tests.support.outputs import WIPE, attempt_of, bar, curves, scan, trainer_log, trial_in

NUMBERS = ["0", "1", "2", "7", "0.5", "-3", "nan", "inf", "-inf", "1e308", "1e-320", "9" * 400]
TEMPLATES = [
    "{{'loss': '{}', 'grad_norm': '{}', 'epoch': '{}'}}\n",
    "{{'eval_loss': {}, 'epoch': {}}}\n",
    "{{'train_runtime': {}, 'epoch': {}}}\n",
    '{{"step": {}, "loss": {}, "total_steps": {}}}\n',
    "[rank{}]:step: {}  loss: {}\n",
    "context: valid  step: {}  loss: {}\n",
    "\rEpoch {}:  50%|##| {}/{} [00:01<00:01, 2.00it/s, loss={}, val_loss=1]",
    "\r 50%|██| {}/7 [00:01<00:01, 20.00it/s]",
    "\r 50%|██| {}/{} [00:01<?, ?it/s]",
    "\r{}|{}|Loss: {}:  5%| | 1/9 [00:01<00:08, 1.00s/it]",
    "wandb: Run summary:\nwandb: train/global_step {}\nwandb: eval/loss {}\n",
    "***** train metrics *****\n  train_runtime = {}\n  loss = {}\n",
    "acc={} at {}\n",
    "# Max steps: {} #\n",
]
SCRAPS = [WIPE, "\n", "\r", "\x1b[A", "\x1b[", "{'", '{"', "}", "%|", "[rank0]:", "KeyError: 1\n"]
pieces = st.one_of(
    st.builds(
        lambda template, numbers: template.format(*numbers).encode(),
        st.sampled_from(TEMPLATES),
        st.tuples(*[st.sampled_from(NUMBERS[:5]) | st.sampled_from(NUMBERS)] * 4),
    ),
    st.sampled_from(SCRAPS).map(str.encode),
    st.binary(max_size=20),
    st.just(b"x" * (LONGEST_LINE - 20)),
)
logs = st.lists(pieces, max_size=40).map(b"".join)


def outcome(*chunks, **options):
    """As text, since NaN equals nothing."""
    scanner = scan(*chunks, ended=False, **options)
    live = scanner.summary(ended=False)
    scanner.close()
    marks = scanner.run.now.first_loss_offset, scanner.run.now.train_end_offset
    return repr((live, scanner.summary(ended=True), curves(scanner), marks))


@settings(max_examples=300)
@given(
    logs, st.integers(0, 1000), st.sampled_from([{}, {"acc": r"acc=(\S+)", "step": r"at (\S+)"}])
)
def test_cuts_change_nothing(log, seed, patterns):
    cuts = sorted(random.Random(seed).choices(range(len(log) + 1), k=12))
    chunks = [log[a:b] for a, b in zip([0, *cuts], [*cuts, len(log)], strict=True)]
    whole = outcome(log, patterns=patterns)
    assert outcome(*chunks, patterns=patterns) == whole
    assert outcome(*log.splitlines(keepends=True), patterns=patterns) == whole


@pytest.mark.parametrize("rate", ["1.50s/it", "25.00it/s"])
def test_a_trainer_log_may_be_cut_at_every_byte(rate):
    log = trainer_log(4, evaluate=4).replace("1.50s/it", rate).encode()
    whole = outcome(log)
    assert "(4.0, 25.0)" in whole
    for cut in range(len(log)):
        assert outcome(log[:cut], log[cut:]) == whole, cut


@given(
    st.lists(st.tuples(st.integers(0, 9000), pieces), max_size=4), st.booleans(), st.integers(1, 3)
)
def test_a_long_stretch_reads_as_it_does_line_by_line(intrusions, quoted, stride):
    def loss(step):
        return {30: 0, 32: -1e308, 70: float("nan")}.get(step, 100 / step)

    log = trainer_log(90, every=2, evaluate=20, loss=loss, quoted=quoted).encode()
    for at, piece in intrusions:
        log = log[:at] + piece + log[at:]
    whole = outcome(log, steps=StepFinder(Hints(stride)))
    assert outcome(*log.splitlines(keepends=True), steps=StepFinder(Hints(stride))) == whole


def test_thinning_does_not_depend_on_the_cuts():
    log = trainer_log(5000, every=1, evaluate=777, loss=lambda step: step * 37 % 101).encode()
    assert outcome(*(log[n : n + 9973] for n in range(0, len(log), 9973))) == outcome(log)


@given(logs)
def test_any_bytes_can_be_diagnosed(log):
    failure = diagnose([log[:50], log[50:]])
    assert failure is None or all("\x1b" not in line for line in failure.evidence)
    assert 0 <= (find_error(log) or 0) <= len(log)


values = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["step", "loss", "epoch", "x"]), inner)
    ),
    max_leaves=8,
)


@given(st.lists(values, max_size=6), values, values)
def test_any_trainer_state_leaves_curves_in_order(tmp_path_factory, history, step, total):
    folder = tmp_path_factory.mktemp("state")
    trial, cache = trial_in(folder), MetricCache(folder / "cache", Metric())
    text = json.dumps({"log_history": history, "global_step": step, "max_steps": total})
    Path(trial.dir, "trainer_state.json").write_text(text)
    attempts = [attempt_of(trial, trainer_log(10))]
    assert cache.read(trial, attempts).step == 10
    for points in cache.curves(trial, attempts).values():
        assert [step for step, _ in points] == sorted(step for step, _ in points)


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "unit",
    [b"x", b"{", b"{'a': ", b'{"a":', b"%|", b"1", b" ", b"loss:", b"\x1b]", b"Error: ", b"[a1]:"],
)
@pytest.mark.parametrize("length", [LONGEST_LINE - 100, 2_000_000])
def test_long_lines_cost_no_memory_and_hide_nothing(unit, length):
    line = b"step 1 loss: " * (unit != b'{"a":') + unit * (length // len(unit))
    log = (line + b"\n") * 2 + line
    scanner = scan(*(log[n : n + 65536] for n in range(0, len(log), 65536)), ended=False)
    assert len(msgpack.encode(scanner, enc_hook=Numbers.tobytes)) < 2 * LONGEST_LINE
    scanner.feed(f"{bar(5, 9)}\n{{'loss': 1.5}}\n".encode())
    assert scanner.summary(ended=True).metrics["loss"] == 1.5
    assert diagnose([log + b"\nValueError: this\n"]).evidence[-1]


def test_endless_new_names_are_not_kept():
    scanner = scan("".join(f'{{"step": {n}, "loss": 1, "m{n}": 2}}\n' for n in range(2000)))
    assert len(curves(scanner)) == 128
    assert curves(scanner)["loss"][-1] == (1999, 1)
