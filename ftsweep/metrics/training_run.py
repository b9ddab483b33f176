"""Follow one training run: give each record its step, and notice restarts and divergence."""

from __future__ import annotations

from math import inf, isfinite

from msgspec import Struct, field

from ftsweep.conventions.metrics import EVALUATION_LOSSES, TRAINING_LOSSES
from ftsweep.metrics.curves import Curves
from ftsweep.metrics.stdout.dict_lines import Record, record_of, shape_of
from ftsweep.metrics.stdout.tqdm import Bar
from ftsweep.metrics.summary import MetricSummary


class Hints(Struct, frozen=True):
    """What a trial's parameters say, for logs that do not."""

    logging_steps: int = 1
    total_steps: int | None = None
    epochs: int | None = None


class Stint(Struct):
    """What holds for one attempt only. Offsets are those of a line's end in its log."""

    seen_bar: Bar | None = None  # the newest that could be the training bar
    bar: Bar | None = None  # the newest that is: it has the total that a record came with
    earlier_steps: int = 0  # those of earlier epochs, under an unlabelled bar that starts again
    lagging: tuple[str, ...] = ()  # the last record's names, if its bar may have been behind
    lag: int = 1  # by how much, at least, for that to be believed
    rank: str | None = None  # the process whose records count
    opened: bool = False
    guessed: bool = False  # steps are counted, for want of any in the log
    stated: bool = False  # records name their steps
    over: bool = False
    previous: list[float] = []
    evaluated_epoch: float | None = None
    batch_losses: float = 0  # a validation that is logged batch by batch
    batches: int = 0
    finite_loss: bool = False
    bad_from: float | None = None  # where the present run of non-finite losses began
    diverged: bool = False
    first_step: float | None = None
    first_loss: int | None = None
    train_end: int | None = None


class Run(Struct):
    hints: Hints = Hints()
    curves: Curves = field(default_factory=Curves)
    now: Stint = field(default_factory=Stint)
    step: float = 0  # of the newest training record
    epoch: float = 0
    total: int | None = None
    epoch_steps: float = 0  # in a log whose lines count steps from the start of each epoch
    first_epoch: float = 0

    def next_attempt(self) -> None:
        """Keep the curves until the new attempt's first record shows where it starts from."""
        if self.now.bad_from is not None:
            self.curves.cut(self.now.bad_from)
        self.now = Stint()

    def see(self, newest: Bar, matching: Bar | None) -> None:
        """Note the bars drawn since the last record."""
        self.now.seen_bar = newest
        if matching and not self.now.over:
            self.now.bar = matching

    def redrawn(self, bar: Bar | None) -> None:
        """tqdm draws its bar again after a record, this time with the true step."""
        now = self.now
        names, now.lagging, before = now.lagging, (), now.bar
        if bar and before and bar.total == before.total and bar.count - before.count >= now.lag:
            step = self._bar_step(bar)
            if shape_of(names).loss >= 0:
                self.step = step
            self.curves.move(names, step)

    def add(
        self, record: Record, offset: int, from_bar: bool = False, redraws: bool = False
    ) -> None:
        """`from_bar`: it is a bar's postfix. `redraws`: tqdm wrote it, and its bar comes next."""
        now, shape, values = self.now, record.shape, record.values
        training = shape.loss >= 0
        epoch = values[shape.epoch] if shape.epoch >= 0 else None
        if training and now.batches:
            self.end_validation()
        if now.seen_bar and (training or now.bar is None):
            now.bar = now.seen_bar
        if record.total:
            self.total = record.total
        step: float
        burst = False
        if record.step is not None:
            step, now.stated = self._stated_step(record, record.step, epoch), True
        elif (bar := now.bar) and (training or not now.stated) and (bar.count or not self.epoch):
            step = now.earlier_steps + bar.epochs_done * bar.total + bar.count
            if training and step < self.step and now.opened and (epoch or inf) > self.epoch:
                now.earlier_steps += bar.total
                step += bar.total
            if not from_bar:
                burst = values != now.previous if training else epoch != now.evaluated_epoch
                odd = training and (
                    (burst and step == self.step) or step % self.hints.logging_steps
                )
                if odd or redraws or bar.may_lag:
                    now.lagging, now.lag = shape.names, 1
                elif bar.count == 1:  # a slow first step can hide how quick the next ones are
                    now.lagging, now.lag = shape.names, 2
        elif epoch is not None and values == now.previous and (not training or values[shape.loss]):
            return  # the same line from another process
        else:
            step = self._guess(record, epoch)
        if not now.opened or (training and step < self.step):
            self._rewind(step, training)
        self.curves.add(shape.names, step, values, burst)
        now.previous = values
        if training:
            self.step, self.epoch, now.over = step, epoch or 0, False
            loss = values[shape.loss]
            if loss and now.finite_loss and now.bad_from is None and isfinite(loss):
                return
            grad_norm = values[shape.grad_norm] if shape.grad_norm >= 0 else None
            self._judge(loss, grad_norm, offset, burst)
        else:
            now.evaluated_epoch = epoch
            if record.step is not None and now.first_loss is None:
                self.step = step
            if shape.summary:
                self.finish(offset)

    def _stated_step(self, record: Record, step: int, epoch: float | None) -> float:
        """A step that falls back as the next epoch begins counts within that epoch."""
        turned = epoch == self.epoch + 1 and self.now.stated and record.shape.loss >= 0
        if (
            turned
            and not self.epoch_steps
            and (step < self.step or step == self.step == record.total)
        ):
            self.epoch_steps, self.first_epoch = record.total or self.step, self.epoch
        if not self.epoch_steps:
            return step
        done = (self.epoch if epoch is None else epoch) - self.first_epoch
        earlier = int(done) * self.epoch_steps if 0 <= done * self.epoch_steps < 1e15 else 0
        if record.total:
            self.total = int(earlier) + record.total
        return earlier + step

    def _bar_step(self, bar: Bar) -> int:
        return self.now.earlier_steps + bar.epochs_done * bar.total + bar.count

    def _guess(self, record: Record, epoch: float | None) -> float:
        """The step of a record in a log without bars, by counting records and by the epoch."""
        now, stride = self.now, self.hints.logging_steps
        by_epoch = epoch * self.step / self.epoch if epoch is not None and self.epoch else inf
        if not 0 <= by_epoch < 1e15:
            by_epoch = self.step if now.opened else 0
        if record.shape.loss >= 0:
            now.guessed = True
            if now.first_loss is not None and not (epoch is not None and epoch < self.epoch):
                return self.step + stride
            return max(1, round(by_epoch / stride)) * stride
        if now.stated:
            return self.step
        if epoch == 0 and not now.opened:  # an evaluation before training
            return 0
        if self.step and (now.opened or by_epoch):
            within = min(max(round(by_epoch), self.step), self.step + stride)
            return (within if now.guessed else self.step) if now.opened else round(by_epoch)
        self.curves.flush()  # no steps at all: each metric counts its own values
        known = self.curves.series if now.opened else {}
        return 1 + max((known[n].step for n in record.shape.names if n in known), default=0)

    def _rewind(self, step: float, training: bool) -> None:
        """The run goes on from `step`: what was logged beyond it belongs to a dead branch."""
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
        now = self.now
        if now.first_loss is None:
            now.first_loss, now.first_step = offset, self.step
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
        now = self.now
        if now.batches:
            self.curves.add(("eval_loss",), self.step, [now.batch_losses / now.batches], False)
            now.batch_losses, now.batches = 0, 0

    def finish(self, offset: int) -> None:
        if not self.now.over:
            self.now.over, self.now.train_end = True, offset

    def summarise(self, numbers: dict[str, float], fill_only: bool) -> None:
        """Add the figures of a closing summary, which are rounded, at the last step."""
        if not (record := record_of(numbers)):
            if not self.now.stated and 0 < numbers.get("global_step", 0) < 1e15:
                self.step = int(numbers["global_step"])
            return
        step = max(self.step, self._bar_step(self.now.bar) if self.now.bar else 0)
        for name, value in zip(record.shape.names, record.values, strict=True):
            known = self.curves.latest(name)
            if known is None or not (fill_only or round(known, 4) == value):
                step = max(step, self.curves.series[name].step) if known is not None else step
                self.curves.add((name,), step, [value], False)

    def summary(self, ended: bool, drawing: Bar | None = None) -> MetricSummary:
        """The figures so far. `drawing` is a bar on the log's unfinished last line."""
        now, curves = self.now, self.curves
        curves.flush()
        metrics = {name: series.value for name, series in curves.series.items()}
        if now.batches:
            metrics["eval_loss"] = now.batch_losses / now.batches
        extremes = {name: e for name, series in curves.series.items() if (e := series.extremes())}
        bar = now.bar or now.seen_bar
        if drawing and not now.over and (now.bar is None or drawing.total == now.bar.total):
            bar = drawing
        step, total, left = self._position(bar)
        return MetricSummary(
            metrics=metrics,
            lowest={name: min(values) for name, values in extremes.items()},
            highest={name: max(values) for name, values in extremes.items()},
            step=step,
            total_steps=total,
            progress=min(1.0, step / total) if step is not None and total else None,
            seconds_left=None if ended or now.over else left,
            finite_loss=now.finite_loss,
            diverged=now.diverged or self._ends_badly(ended),
        )

    def _position(self, bar: Bar | None) -> tuple[int | None, int | None, float | None]:
        total = self.total or self.hints.total_steps
        if bar is None:
            return (int(self.step) if self.step else None), total, None
        drawn = self._bar_step(bar)
        step = int(self.step if self.now.stated and drawn < self.step else drawn)
        if step > drawn - bar.count + bar.total:  # this bar counts something other than steps
            return step, total, None
        end = drawn - bar.count + bar.total
        by_epoch = drawn != bar.count or self.hints.epochs
        end = max(end, bar.total * (bar.epochs or (by_epoch and self.hints.epochs) or 1))
        left = bar.seconds_left()
        if left is not None and bar.count < bar.total:
            left *= (end - step) / (bar.total - bar.count)
        return step, end, left

    def _ends_badly(self, ended: bool) -> bool:
        """One bad loss counts if nothing follows it, or if evaluation agrees."""
        loss = self.curves.latest(*TRAINING_LOSSES)
        evaluated = self.curves.latest(*EVALUATION_LOSSES)
        agrees = evaluated is not None and not isfinite(evaluated) and (ended or self.now.opened)
        if agrees and not (loss and isfinite(loss)):
            return True
        grad_norm = self.curves.latest("grad_norm", "train/grad_norm")
        return ended and loss is not None and _is_bad(loss, grad_norm)


def _is_bad(loss: float, grad_norm: float | None) -> bool:
    """The Trainer logs 0 in place of a non-finite loss, but leaves the gradient norm as it is."""
    return not isfinite(loss) or (loss == 0 and grad_norm is not None and not isfinite(grad_norm))
