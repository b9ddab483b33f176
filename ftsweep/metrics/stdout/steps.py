"""Give each printed record its step: the one that it names, else the bar's, else a count."""

from __future__ import annotations

from math import inf

from msgspec import Struct, field

from ftsweep.conventions import parameters
from ftsweep.metrics.record import STEP_LIMIT, Record, as_count, record_of, shape_of
from ftsweep.metrics.stdout.tqdm import Bar
from ftsweep.metrics.training_run import Position, TrainingRun
from ftsweep.sweep.trial import Trial

# The Hugging Face Trainer's one bar, and so axolotl's, spans all of the epochs already.
_EPOCHS_IN_ONE_BAR = ("num_train_epochs", "num_epochs")


class Hints(Struct, frozen=True):
    """What a trial's parameters say about its steps, for logs that do not."""

    logging_steps: int | None = None
    total_steps: int | None = None
    epochs: int | None = None  # how many times the bar starts again

    @classmethod
    def of(cls, trial: Trial) -> Hints:
        def first(names: tuple[str, ...]) -> int | None:
            return next(filter(None, (as_count(trial.params.get(name)) for name in names)), None)

        return cls(
            logging_steps=first(parameters.LOGGING_STEPS),
            total_steps=first(parameters.STEPS),
            epochs=first(tuple(n for n in parameters.EPOCHS if n not in _EPOCHS_IN_ONE_BAR)),
        )


class StepClues(Struct):
    """What one attempt's output has shown about its steps."""

    seen_bar: Bar | None = None  # the newest that could be the training bar
    bar: Bar | None = None  # the newest that is: it has the total that a record came with
    earlier_steps: int = 0  # those of earlier epochs, under an unlabelled bar that starts again
    lagging: tuple[str, ...] = ()  # the last record's names, if its bar may have been behind
    lag: int = 1  # by how much, at least, for that to be believed
    counted: bool = False  # steps are counted, for want of any in the log
    stated: bool = False  # records name their steps
    previous: list[float] = []  # the last record's values
    evaluated_epoch: float | None = None


class StepFinder(Struct):
    """Finds the step of each record, and adds the record to `run` there."""

    hints: Hints = Hints()
    run: TrainingRun = field(default_factory=TrainingRun)
    clues: StepClues = field(default_factory=StepClues)
    epoch_steps: float = 0  # in a log whose lines count steps from the start of each epoch
    first_epoch: float = 0
    is_counted: bool = False  # the curves' steps are our count of records
    closing_step: bool = False  # even so, a closing summary has given the last one

    @property
    def total(self) -> int | None:
        return self.run.total or self.hints.total_steps

    @property
    def counts_epochs(self) -> bool:
        """Whether there has been one record for each epoch, so that their count is the epoch."""
        epochs = self.run.curves.series.get("epoch")
        return epochs is not None and epochs.step - epochs.value in (0, 1) and epochs.value % 1 == 0

    @property
    def has_known_unit(self) -> bool:
        """Whether the curves' steps are the trainer's, or a count of lines a known way apart."""
        is_stepped = bool(self.hints.logging_steps and self.run.step)
        return not self.is_counted or is_stepped or self.counts_epochs

    def is_final(self, total: int | None) -> bool:
        """Whether `total` is known to be the run's last step. A full bar may be one epoch's."""
        run, hints, bar = self.run, self.hints, self.clues.bar
        if total is None:
            return False
        if total == hints.total_steps or "train_runtime" in run.curves.series:  # the Trainer's
            return True
        # A bare "Epoch 2" is the second for one script, and the third for another.
        if bar and (bar.epochs or (hints.epochs and not bar.names_epoch)):
            return True
        if "epoch" in run.curves.series:
            by_count = self.counts_epochs and total == hints.epochs
            return by_count or run.epoch >= (hints.epochs or inf)
        return total == run.total and not (bar and bar.names_epoch)

    def next_attempt(self) -> None:
        self.run.next_attempt()
        self.clues, self.closing_step = StepClues(), False

    def see_bars(self, newest: Bar, matching: Bar | None) -> None:
        """Note the bars drawn since the last record. `matching` has the training bar's total."""
        self.clues.seen_bar = newest
        if matching and not self.run.now.over:
            self.clues.bar = matching

    def see_redraw(self, bar: Bar | None) -> None:
        """Correct the last record's step: tqdm draws its bar again after it, with the true one."""
        clues = self.clues
        names, before = clues.lagging, clues.bar
        clues.lagging = ()
        if bar and before and bar.total == before.total and bar.count - before.count >= clues.lag:
            step = self._step_of(bar)
            if shape_of(names).loss >= 0:
                self.run.step = step
            self.run.curves.move(names, step)

    def add(
        self, record: Record, offset: int, from_bar: bool = False, redraws: bool = False
    ) -> None:
        """Add the record of the line that ends at `offset`.

        `from_bar`: it is a bar's postfix. `redraws`: tqdm wrote it, and its bar comes next.
        """
        run, clues, shape, values = self.run, self.clues, record.shape, record.values
        training = shape.loss >= 0
        epoch = values[shape.epoch] if shape.epoch >= 0 else None
        if training and run.now.batches:
            run.end_validation()
        if clues.seen_bar and (training or clues.bar is None):
            clues.bar = clues.seen_bar
        if record.total:
            run.total = record.total
        step: float
        burst = False
        if record.step is not None:
            step = self._stated_step(record, record.step, epoch)
            clues.stated = True
            self.is_counted = clues.counted and not training
        elif (bar := clues.bar) and (training or not clues.stated) and (bar.count or not run.epoch):
            step = self._step_of(bar)
            self.is_counted = False
            went_back = training and step < run.step and run.now.opened
            if went_back and from_bar and bar.names_epoch and not bar.count:
                return  # Lightning empties its bar before it writes the next epoch's number
            if went_back and not bar.names_epoch and (epoch or inf) > run.epoch:
                clues.earlier_steps += bar.total  # the bar has started again for a new epoch
                step += bar.total
            if not from_bar:
                burst = values != clues.previous if training else epoch != clues.evaluated_epoch
                unlikely_step = training and (
                    (burst and step == run.step) or step % (self.hints.logging_steps or 1)
                )
                if unlikely_step or redraws or bar.may_lag:
                    clues.lagging, clues.lag = shape.names, 1
                elif bar.count == 1:  # a slow first step can hide how quick the next ones are
                    clues.lagging, clues.lag = shape.names, 2
        elif (
            epoch is not None and values == clues.previous and (not training or values[shape.loss])
        ):
            return  # the same line from another process
        else:
            step = self._counted_step(record, epoch)
        clues.previous = values
        if not training:
            clues.evaluated_epoch = epoch
        run.add(record, step, offset, burst)

    def add_closing(self, numbers: dict[str, float], fill_only: bool) -> None:
        """Add one row of a closing summary at the last step, or take that step from it."""
        run, bar = self.run, self.clues.bar
        if record := record_of(numbers):
            run.add_rounded(record, max(run.step, self._step_of(bar) if bar else 0), fill_only)
        elif not self.clues.stated and 0 < numbers.get("global_step", 0) < STEP_LIMIT:
            run.step, self.closing_step = int(numbers["global_step"]), True

    def _stated_step(self, record: Record, step: int, epoch: float | None) -> float:
        """The step that a record names, plus those of earlier epochs if each counts from 0."""
        run = self.run
        new_epoch = epoch == run.epoch + 1 and self.clues.stated and record.shape.loss >= 0
        fell_back = step < run.step or step == run.step == record.total
        if new_epoch and fell_back and not self.epoch_steps:
            self.epoch_steps, self.first_epoch = record.total or run.step, run.epoch
        if not self.epoch_steps:
            return step
        done = (run.epoch if epoch is None else epoch) - self.first_epoch
        earlier = int(done) * self.epoch_steps if 0 <= done * self.epoch_steps < STEP_LIMIT else 0
        if record.total:
            run.total = int(earlier) + record.total
        return earlier + step

    def _step_of(self, bar: Bar) -> int:
        return self.clues.earlier_steps + bar.epochs_done * bar.total + bar.count

    def _counted_step(self, record: Record, epoch: float | None) -> float:
        """The step of a record in a log without bars, by counting records and by the epoch."""
        run, clues, stride = self.run, self.clues, self.hints.logging_steps or 1
        opened = run.now.opened
        by_epoch = epoch * run.step / run.epoch if epoch is not None and run.epoch else inf
        if not 0 <= by_epoch < STEP_LIMIT:
            by_epoch = run.step if opened else 0
        losses_have_steps = clues.stated and not clues.counted and run.now.first_loss_offset
        if record.shape.loss >= 0 and not losses_have_steps:
            clues.counted = self.is_counted = True
            went_back = epoch is not None and epoch < run.epoch
            if run.now.first_loss_offset is not None and not went_back:
                return run.step + stride
            return max(1, round(by_epoch / stride)) * stride
        if clues.stated:
            return run.step
        if epoch == 0 and not opened:  # an evaluation before training
            return 0
        if run.step and opened:
            if not clues.counted:
                return run.step
            return min(max(round(by_epoch), run.step), run.step + stride)
        if run.step and by_epoch:  # a resumed attempt that begins by evaluating
            return round(by_epoch)
        self.is_counted = True
        run.curves.flush()  # no steps at all: each metric counts its own values
        known = run.curves.series if opened else {}
        return 1 + max((known[n].step for n in record.shape.names if n in known), default=0)

    def position(self, drawing: Bar | None = None) -> Position:
        """How far the run has come. `drawing` is a bar on the log's unfinished last line."""
        run, clues = self.run, self.clues
        bar = clues.bar or clues.seen_bar
        if drawing and not run.now.over and (clues.bar is None or drawing.total == clues.bar.total):
            bar = drawing
        total = self.total
        if bar is None:
            is_counted = self.is_counted and not self.closing_step
            if is_counted and not self.hints.logging_steps:
                total = self.hints.epochs if self.counts_epochs else None
            return Position(int(run.step) if run.step else None, total, is_counted=is_counted)
        drawn = self._step_of(bar)
        step = int(run.step if clues.stated and drawn < run.step else drawn)
        end_of_bar = drawn - bar.count + bar.total
        if step > end_of_bar:  # this bar counts something other than steps
            return Position(step, total)
        end = max(end_of_bar, bar.total * (bar.epochs or self.hints.epochs or 1))
        left = bar.seconds_left()
        if left is not None and bar.count < bar.total:
            left *= (end - step) / (bar.total - bar.count)
        return Position(step, end, left)

    def step_on_bar(self) -> int | None:
        """The step that the run has reached, if a training bar vouches for it."""
        return (self.position().step or 0) if self.clues.bar else None
