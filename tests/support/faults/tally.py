"""What a storm did, and which promises it broke."""

from collections import Counter
from dataclasses import dataclass, field

PROMISES = (
    "started twice",
    "two attempts of a trial at once",
    "a live job that cannot be cancelled",
    "a live job given up",
    "trial lost",
    "device shared",
    "evaluation started twice",
    "notice sent twice",
    "needed checkpoint deleted",
    "process left",
    "store closed",
)


@dataclass
class Tally:
    kills: Counter = field(default_factory=Counter)  # by the victim's role
    outages: Counter = field(default_factory=Counter)
    work: Counter = field(default_factory=Counter)  # commands, trials, starts, notices and so on
    broken: dict = field(default_factory=dict)  # the evidence, by promise

    def report(self, promise, evidence):
        """Add each piece of evidence that is new."""
        assert promise in PROMISES
        for each in evidence:
            if each not in self.broken.setdefault(promise, []):
                self.broken[promise].append(each)
