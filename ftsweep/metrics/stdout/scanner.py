"""Feed a log's bytes to a run, decoding only the lines that can matter."""

from __future__ import annotations

import re
from functools import lru_cache

from msgspec import Struct, field

from ftsweep.conventions.metrics import is_evaluation, meaning, split_in
from ftsweep.logs.line_prefix import split_rank
from ftsweep.logs.terminal_text import words
from ftsweep.metrics.record import STEP_LIMIT, Record, record_of
from ftsweep.metrics.stdout import dict_lines, prose_lines
from ftsweep.metrics.stdout.fast_path import read_stretch
from ftsweep.metrics.stdout.patterns import numbers_found, without_slow
from ftsweep.metrics.stdout.steps import StepFinder
from ftsweep.metrics.stdout.tqdm import MARK, Bar, training_bar
from ftsweep.metrics.summary import MetricSummary
from ftsweep.metrics.training_run import Position, TrainingRun

LONGEST_LINE = 16_384  # a longer one is data, not a report

_VALUE = rb"(?:[:=]| {1,9}+(?:[-\d]|nan|inf))"
_LOSS = re.compile(rb"oss(?:[_ ](?:train|valid|value|val|test))?" + _VALUE)
_SCORE = re.compile(rb"al(?:id(?:ation)?)?[ _](?:[Aa]cc(?:uracy)?|[Pp]erplexity|ppl|PPL)" + _VALUE)
# A validation's score, or its heading where that is no bar's label.
_VALIDATION = re.compile(rb"[Vv](?:%b|al(?:u|id)ating(?![^\n]{0,80}%%\|))" % _SCORE.pattern)
# Text that marks a line worth decoding, under bytes that rule it out faster than a pattern can.
_MARKERS = [
    (b"o", _LOSS),
    (b"=", re.compile(rb"/(?:s|it), ")),
    (b"R", re.compile(rb"Run summary:")),
    (b"*", re.compile(rb"\* \w+ metrics \*")),
    (b"u", re.compile(rb"esults(?::? *\n| \*)")),
    (b"T", re.compile(rb"Train(?:ing completed|er is initialized|ing starts)")),
    (b"#", re.compile(rb"# Max steps:")),
]
_TOTAL = re.compile(
    r"# Max steps: (\d{1,12})|Train(?:er is initialized|ing starts).{0,200}?total steps (\d{1,12})"
)
_METRICS_BLOCK = re.compile(r"\* \w+ metrics \*")
_HEADING = re.compile(r"(?:evaluating|validating|\b(?:eval|test|dev|val)\w* results).*", re.I)
_RETRY_BYTES = 4000
_SHORTEST_STRETCH = 500  # bytes; the fast path gains nothing on fewer
_BRACE = ord("{")
_NOT_BLANK = re.compile(rb"[^\n]")


class Scanner(Struct):
    """Finds the records in a log, however its bytes are cut. Both `\\r` and `\\n` end a line."""

    steps: StepFinder = field(default_factory=StepFinder)
    wanted: str | None = None  # the sweep's metric
    patterns: dict[str, str] = {}
    offset: int = 0  # how much of this attempt's log was fed
    tail: bytes = b""  # its unfinished last line
    block: str = ""  # the closing summary that the last line was part of
    heading: str = ""  # the held-out split that a line has just announced
    headed: list[str] = []  # the metrics that have come under it
    shown: dict[str, float] = {}  # what the bar last showed of the evaluation metrics
    rank: str | None = None  # the process whose records count: the first to log a loss
    too_slow: list[str] = []  # the names of the patterns that were given up

    @property
    def run(self) -> TrainingRun:
        return self.steps.run

    def feed(self, chunk: bytes) -> None:
        start = self.offset - len(self.tail)
        self.offset += len(chunk)
        data = (self.tail + chunk).replace(b"\r", b"\n")
        end = data.rfind(b"\n") + 1
        self.tail = data[end:][-LONGEST_LINE - 1 :]
        self._scan(data, end, start)
        self.run.curves.flush()

    def close(self) -> None:
        """The attempt is over, so its last line is complete."""
        self.feed(b"\n")
        self.offset -= 1
        self.run.end_validation()

    def next_attempt(self) -> None:
        self.offset, self.tail, self.block, self.shown = 0, b"", "", {}
        self.rank, self.heading = None, ""
        self.steps.next_attempt()

    def summary(self, ended: bool) -> MetricSummary:
        return without_slow(self.run.summary(self.position(), ended), self.too_slow)

    def position(self) -> Position:
        return self.steps.position(training_bar(self.tail))

    def _scan(self, data: bytes, end: int, base: int) -> None:
        """Read the lines of `data[:end]` that may hold a record. `data` starts at `base`."""
        steps = self.steps
        done = bars_done = 0  # how far lines, and bars, have been read
        tried = 0  # how far the fast path has looked
        marks = [end, *sorted(self._marks(data, end), reverse=True)]  # the next one is last
        while True:
            if steps.clues.lagging:
                self._look_for_redraw(data, done, end)
            every_line = self.block or self.heading or self.patterns
            if every_line:
                at = text.start() if (text := _NOT_BLANK.search(data, done, end)) else end
            else:
                while marks[-1] < done:
                    marks.pop()
                if (at := data.find(b"{", done, marks[-1])) < 0:
                    at = marks[-1]
            if at == end:
                break
            start, stop = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at)
            done = stop + 1
            if stop - start > LONGEST_LINE:
                continue
            line = data[start:stop]
            self._note_bars(data, bars_done, stop)
            bars_done = stop
            bare = line[0] == _BRACE and not every_line
            if bare and (record := dict_lines.dictionary(line, self.wanted)):
                steps.add(record, base + stop)
                if (
                    done > tried
                    and record.shape.names[0] == "loss"
                    and marks[-1] > done + _SHORTEST_STRETCH
                ):
                    read, tried = read_stretch(steps, record.shape, data, done, marks[-1])
                    if read > done:
                        done = bars_done = read
                    else:  # this log may have no stretches, so do not try at every line
                        tried += _RETRY_BYTES
            else:
                self._line(line, base + stop)
        self._note_bars(data, bars_done, end)

    def _marks(self, data: bytes, end: int) -> list[int]:
        """The offsets of text that marks a line as worth decoding."""
        marks = [
            match.start()
            for gate, marker in _MARKERS
            if gate in data
            for match in marker.finditer(data, 0, end)
        ]
        for letter in b"Vv":  # it is rare, so this is quicker than a search
            at = -1
            while (at := data.find(letter, at + 1, end)) >= 0:
                if _VALIDATION.match(data, at, end):
                    marks.append(at)
        if wanted := _marker_of(self.wanted):
            marks += [match.start() for match in wanted.finditer(data.lower(), 0, end)]
        return marks

    def _look_for_redraw(self, data: bytes, start: int, end: int) -> None:
        """Pass on the bar that follows the last record, once the next line has arrived."""
        while text := _NOT_BLANK.search(data, start, end):
            start = data.find(b"\n", text.start())
            if start - text.start() <= LONGEST_LINE:
                line = data[text.start() : start]
                if (bar := training_bar(line)) or split_rank(words(line))[1].strip():
                    self.steps.see_redraw(bar)
                    return

    def _note_bars(self, data: bytes, first: int, last: int) -> None:
        """Pass on the newest bars between two offsets."""
        known = self.steps.clues.bar
        newest: Bar | None = None
        while (at := data.rfind(MARK, first, last)) >= 0:
            last = data.rfind(b"\n", 0, at) + 1
            stop = data.find(b"\n", at)
            if stop - last <= LONGEST_LINE and (bar := training_bar(data[last:stop])):
                newest = newest or bar
                if known is None or bar.total == known.total:
                    self.steps.see_bars(newest, bar if known else None)
                    return
        if newest:
            self.steps.see_bars(newest, None)

    def _line(self, line: bytes, offset: int) -> None:
        """Read one line of any kind, which ends at `offset`."""
        run, clues = self.run, self.steps.clues
        rank, text = split_rank(words(line))
        if not text.strip() or (self.block and self._block_row(text, offset)):
            return
        if rank and self.rank not in (None, rank):
            return
        if self.heading and self._headed_row(text, offset):
            return
        record: Record | None = None
        numbers: dict[str, float] = {}
        from_bar = False
        if (brace := text.find("{")) >= 0:
            record = dict_lines.dictionary(text[brace:].rstrip().encode(), self.wanted)
        if record:
            pass
        elif "context: valid" in text:  # one batch, whose `step` counts batches
            if (loss := prose_lines.pairs(text).get("eval_loss")) is not None:
                run.validation_batch(loss)
            return
        elif "%|" in text and "|Loss: " not in text:
            from_bar = True
            if training_bar(line):
                numbers = self._without_repeats(prose_lines.on_bar(text, labelled=not clues.stated))
        elif not (numbers := self._pairs(text)):
            self._announcement(text, offset)
        if self.patterns:  # a name that has a pattern is not also guessed at
            numbers = {n: v for n, v in numbers.items() if n == "step" or n not in self.patterns}
        if self.patterns and (matched := numbers_found(self.patterns, text, self.too_slow)):
            if record:
                numbers = dict(zip(record.shape.names, record.values, strict=True))
                if record.step is not None:
                    numbers["step"] = record.step
            record, numbers = None, prose_lines.position(text) | numbers | matched
            if numbers.keys() <= {"step", "total_steps"} and 0 <= numbers["step"] < STEP_LIMIT:
                run.step, clues.stated = int(numbers["step"]), True
                self.steps.is_counted = False
        if record := record or record_of(numbers):
            if rank and record.shape.loss >= 0:
                self.rank = rank
            self.steps.add(record, offset, from_bar, redraws=b"\x1b[A{" in line)

    def _pairs(self, text: str) -> dict[str, float]:
        line, marker, clues = text.encode(), _marker_of(self.wanted), self.steps.clues
        if not (
            _LOSS.search(line) or _SCORE.search(line) or (marker and marker.search(line.lower()))
        ):
            return {}
        has_steps = clues.stated or bool(clues.bar) or bool(self.run.epoch)
        return prose_lines.pairs(text, self.wanted, has_steps, self.run.now.opened)

    def _without_repeats(self, numbers: dict[str, float]) -> dict[str, float]:
        """Drop the last evaluation's numbers, which a bar repeats until there are new ones."""
        shown, self.shown = self.shown, numbers or self.shown
        return {
            name: value
            for name, value in numbers.items()
            if not is_evaluation(name) or repr(shown.get(name)) != repr(value)
        }

    def _announcement(self, text: str, offset: int) -> None:
        """Read a line without metrics: it may start a summary, end training or give a total."""
        if text.startswith("wandb: Run summary:"):
            self.block = "wandb"
        elif _METRICS_BLOCK.search(text):
            self.block = "metrics"
        elif heading := _HEADING.search(text):
            self.heading, self.headed = split_in(heading[0]), []
        elif "Training completed" in text:
            self.run.end_validation()
            if "Do not forget" not in text:  # the Trainer's own end is its `train_runtime` line
                self.run.finish(offset)
        elif total := _TOTAL.search(text):
            self.run.total = int(total[1] or total[2])

    def _headed_row(self, text: str, offset: int) -> bool:
        """Read one line under `Evaluating ...`. False if the evaluation's lines have ended."""
        numbers = prose_lines.under_heading(text, self.heading)
        record = record_of(numbers) if numbers.keys().isdisjoint(self.headed) else None
        if record is None or numbers_found(self.patterns, text, self.too_slow):
            self.heading = ""
            return False
        self.headed += numbers
        if numbers.keys().isdisjoint(self.patterns):
            self.steps.add(record, offset)
        return True

    def _block_row(self, text: str, offset: int) -> bool:
        """Read one row of a closing summary. False if the summary has ended."""
        wandb = self.block == "wandb"
        row = dict_lines.wandb_row(text) if wandb else dict_lines.block_row(text)
        if row is None:
            self.block = ""
            return False
        self.steps.add_closing(row, fill_only=wandb)
        if "train_runtime" in row and not wandb:
            self.run.finish(offset)
        return True


@lru_cache(16)
def _marker_of(metric: str | None) -> re.Pattern[bytes] | None:
    """What marks, in lower case, a line with a metric that is no loss."""
    word = meaning(metric or "").rpartition("_")[2]
    if not word or word == "loss":
        return None
    spelling = b"acc(?:uracy)?" if word == "acc" else re.escape(word.encode())
    return re.compile(spelling + _VALUE)
