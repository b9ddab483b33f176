"""Filling a form in for a run that is split into several jobs."""

from __future__ import annotations

from ftsweep.form.form import Form
from ftsweep.language.units import format_time
from ftsweep.service.planning.splitting import RESUME_FLAG, Split


def with_split(form: Form, split: Split) -> Form:
    """The form with the changes in its own fields, so that they can be seen and saved."""
    others = [text for text in form.sets if text.partition("=")[0].strip() != "resources.time"]
    if len(others) < len(form.sets):
        form = form.edit("--set", "; ".join(others))
    texts = {"resources.time": format_time(split.limit)}
    if split.adds_rule:
        unused = [field.id for field in form.fields() if field.id.startswith("policy.retry.")][-1]
        texts |= {unused: "timeout", unused.removesuffix("cause") + "times": str(split.retries)}
    if split.adds_resume:
        texts["run.resume"] = "=".join(RESUME_FLAG)
    if split.adds_warning:
        texts["run.warning"] = "signal=TERM"
    for id, text in texts.items():
        form = form.edit(id, text)
    return form
