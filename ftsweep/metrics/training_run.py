"""A training run as its records show it: its curves, its restarts, and whether it diverged."""

from __future__ import annotations

from math import inf, isfinite

from msgspec import Struct, field

from ftsweep.conventions.metrics import EVALUATION_LOSSES, GRADIENT_NORMS, TRAINING_LOSSES
from ftsweep.metrics.curves import MOST_METRICS, Curves
from ftsweep.metrics.record import Record
from ftsweep.metrics.summary import MetricSummary


class Position(Struct, frozen=True):
    """How far a run has come."""

    step: int | None
    total: int | None
    seconds_left: float | None = None
    is_counted: bool = False  # the step is our count of records


class AttemptProgress(Struct):
    """What holds for one attempt only."""

    opened: bool = False  # it has logged a record
    over: bool = False  # the trainer has said that training ended
    batch_losses: float = 0  # the sum of a validation that is logged batch by batch
    batches: int = 0
    finite_loss: bool = False
    bad_from: float | None = None  # the step at which the present series of bad losses began
    diverged: bool = False
    first_step: float | None = None  # of a training loss
    first_steps: dict[str, float] = {}  # of each metric
    first_loss_offset: int | None = None  # offsets are those of a line's end in the log
    train_end_offset: int | None = None


class TrainingRun(Struct):
    """Takes records whose steps are known. It lasts over the attempts that resume one another."""

    curves: Curves = field(default_factory=Curves)
    now: AttemptProgress = field(default_factory=AttemptProgress)
    step: float = 0  # of the newest training record
    epoch: float = 0
    total: int | None = None

    def next_attempt(self) -> None:
        """Keep the curves until the new attempt's first record shows where it starts from."""
        if self.now.bad_from is not None:
            self.curves.cut(self.now.bad_from)
        self.now = AttemptProgress()

    def add(self, record: Record, step: float, offset: int = 0, burst: bool = False) -> None:
        """Add a record at `step`. A training loss at an earlier step means a restart from there.

        `burst`: it is a new record even if the last had the same step, as when output is buffered.
        """
        now, shape, values = self.now, record.shape, record.values
        training = shape.loss >= 0
        if not now.opened or (training and step < self.step):
            self._rewind(step, training)
        self.curves.add(shape.names, step, values, burst)
        if (not training or now.first_step is None) and len(now.first_steps) < MOST_METRICS:
            for name in shape.names:
                now.first_steps.setdefault(name, step)
        if training:
            epoch = values[shape.epoch] if shape.epoch >= 0 else 0
            self.step, self.epoch, now.over = step, epoch, False
            loss = values[shape.loss]
            if loss and now.finite_loss and now.bad_from is None and isfinite(loss):
                return  # the usual case: a sound run stays sound
            grad_norm = values[shape.grad_norm] if shape.grad_norm >= 0 else None
            self._judge(loss, grad_norm, offset, burst)
        else:
            if record.step is not None and now.first_loss_offset is None:
                self.step = step
            if shape.closing:
                self.finish(offset)

    def _rewind(self, step: float, training: bool) -> None:
        """The run goes on from `step`, so drop what was logged beyond it."""
        now = self.now
        if step <= self.curves.first_step() and (training or not step):
            self.curves.cut(-inf)
        else:
            self.curves.cut(step if training else step + 0.5)
        if now.bad_from is not None and step <= now.bad_from:
            now.bad_from, now.diverged = None, False
        if step < self.step:
            self.step, self.epoch = step, 0
        now.opened = True

    def _judge(self, loss: float, grad_norm: float | None, offset: int, burst: bool) -> None:
        """Note the first loss, and call the run diverged after two bad losses in a row."""
        now = self.now
        if now.first_loss_offset is None:
            now.first_loss_offset, now.first_step = offset, self.step
        if not _is_bad(loss, grad_norm):
            now.finite_loss = True
            if not now.diverged:
                now.bad_from = None
        elif now.bad_from is None:
            now.bad_from = self.step  # once may be an fp16 overflow, which the scaler skips
        else:
            now.diverged = now.diverged or self.step > now.bad_from or burst

    def validation_batch(self, loss: float) -> None:
        self.now.batch_losses += loss
        self.now.batches += 1

    def end_validation(self) -> None:
        """Add the mean of the validation batches so far as one `eval_loss`."""
        now = self.now
        if now.batches:
            mean = now.batch_losses / now.batches
            self.curves.add(("eval_loss",), self.step, [mean], burst=False)
            now.batch_losses, now.batches = 0, 0

    def finish(self, offset: int) -> None:
        """Note that training ended at this offset of the log."""
        if not self.now.over:
            self.now.over, self.now.train_end_offset = True, offset

    def add_rounded(self, record: Record, step: float, fill_only: bool) -> None:
        """Add the rounded figures of a closing summary, where they say something new.

        With `fill_only`, add only the metrics that have no value yet.
        """
        for name, value in zip(record.shape.names, record.values, strict=True):
            known = self.curves.latest(name)
            if known is not None:
                if fill_only or round(known, 4) == value:
                    continue
                step = max(step, self.curves.series[name].step)
            self.curves.add((name,), step, [value], burst=False)

    def summary(self, position: Position, ended: bool) -> MetricSummary:
        """The figures so far. `ended`: the job has stopped."""
        now, curves = self.now, self.curves
        curves.flush()
        metrics = {name: series.value for name, series in curves.series.items()}
        if now.batches:
            metrics["eval_loss"] = now.batch_losses / now.batches
        extremes = {name: e for name, series in curves.series.items() if (e := series.extremes())}
        step, total = position.step, position.total
        return MetricSummary(
            metrics=metrics,
            lowest={name: min(values) for name, values in extremes.items()},
            highest={name: max(values) for name, values in extremes.items()},
            step=step,
            step_is_counted=position.is_counted and step is not None,
            total_steps=total,
            progress=min(1.0, step / total) if step is not None and total else None,
            seconds_left=None if ended or now.over else position.seconds_left,
            finite_loss=now.finite_loss,
            diverged=now.diverged or self._ends_badly(ended),
        )

    def _ends_badly(self, ended: bool) -> bool:
        """One bad loss counts if nothing follows it, or if evaluation agrees."""
        loss = self.curves.latest(*TRAINING_LOSSES)
        evaluated = self.curves.latest(*EVALUATION_LOSSES)
        agrees = evaluated is not None and not isfinite(evaluated) and (ended or self.now.opened)
        if agrees and not (loss and isfinite(loss)):
            return True
        grad_norm = self.curves.latest(*GRADIENT_NORMS)
        return ended and loss is not None and _is_bad(loss, grad_norm)


def _is_bad(loss: float, grad_norm: float | None) -> bool:
    """The Trainer logs 0 in place of a non-finite loss, but leaves the gradient norm as it is."""
    return not isfinite(loss) or (loss == 0 and grad_norm is not None and not isfinite(grad_norm))
