"""What a ranking rests on, in words."""

from __future__ import annotations

from ftsweep.conventions.metrics import is_training_loss
from ftsweep.results.basis import Basis
from ftsweep.results.comparison import Effect
from ftsweep.results.gpu_mismatch import gpu_mismatch
from ftsweep.results.ranking import Ranking, how_to_read
from ftsweep.sweep.phrases import counted, some
from ftsweep.sweep.policy_text import direction


def describe_order(by: Ranking) -> str:
    """A ranking in a few words, for a title: `last eval_loss, lower is better`."""
    per = f" per {by.per}" if by.per else ""
    return f"{'best' if by.best else 'last'} {by.name}{per}, {direction(by.goal, by.assumed)}"


def describe_sources(basis: Basis) -> str:
    """Where the ranking's values were read."""
    return " and ".join(source or "the job's output" for source in basis.sources)


def describe_basis(basis: Basis) -> str:
    """One sentence: the metric, where it was read, and which way is better."""
    by = basis.by
    if not basis.scored:
        missing = "No metric to rank by" if basis.is_default else f"No value of {by.name}"
        return f"{missing} has been read, so no trial is ranked."
    sources = describe_sources(basis)
    per = f", within each {by.per}" if by.per else ""
    return (
        f"Ranked by the {'best' if by.best else 'last'} {by.name}, from {sources}{per};"
        f" {direction(by.goal, by.assumed)}."
    )


def doubts(basis: Basis) -> list[str]:
    """Each reason not to trust the ranking as it stands, with its remedy."""
    by, found = basis.by, []
    if not basis.scored:
        if basis.is_default and basis.unscored:  # a named metric has a notice of its own
            found.append(how_to_read(basis.unread_line))
    else:
        if by.assumed:
            found.append(f"Which way {by.name} is better is not known. Set metric.goal.")
        if basis.dataset_key:
            found.append(
                f"The trials differ in {basis.dataset_key}, so their losses do not compare."
                f" Set metric.per to {basis.dataset_key} to rank within each."
            )
        found += _choice_of_metric(basis)
        if basis.unscored:
            found.append(f"{counted(basis.unscored)} succeeded without {by.name}, and got no rank.")
    if rows := basis.on_other_gpus:
        first = rows[0]
        more = f" So it is with {counted(len(rows) - 1, 'more trial')}." if rows[1:] else ""
        found.append(
            f"{first.trial.name} asked for {first.trial.resources.gpu} and ran on"
            f" {gpu_mismatch(first)}.{more} Make the request select the type, and resubmit afresh."
        )
    if files := basis.unread_files:
        more = f" So it is with {counted(len(files) - 1, 'more file')}." if files[1:] else ""
        found.append(f"Not read: {files[0]}.{more}")
    return found


def describe_effect(effect: Effect) -> str:
    """How large an effect is and what it is estimated from, or why the data cannot tell."""
    if effect.doubt == "unmatched":
        return f"Cannot tell: no scored trials differ only in {effect.key}; the means mix others."
    size = f"{effect.size:.2g} over {counted(effect.matched, 'matched setting')}"
    if effect.doubt == "noise":
        return f"Cannot tell: {size} is within the seeds' noise."
    return f"Effect {size}{', but reversed in some' if effect.doubt else ''}."


def _choice_of_metric(basis: Basis) -> list[str]:
    name, found = basis.by.name, []
    if basis.stands_in_for:
        found.append(f"No trial has {basis.stands_in_for}, so the test set chooses the winner.")
    if basis.is_default and is_training_loss(name):
        found.append("No evaluation loss was read, and the training loss favours overfitting.")
        if basis.unread_line:
            found.append(how_to_read(basis.unread_line))
    if basis.alternatives:
        found.append(f"Set metric.name to rank by {some(basis.alternatives)} instead.")
    return found
