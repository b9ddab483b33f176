"""Jobs that sbatch takes and Slurm never starts: too long, or in a partition that is not theirs."""

from __future__ import annotations

from typing import NamedTuple

from ftsweep.backends.contract import Check
from ftsweep.backends.slurm.cluster import Partition, names_of
from ftsweep.backends.slurm.options import option_of
from ftsweep.backends.slurm.site import Site
from ftsweep.errors import Problem
from ftsweep.language.units import format_clock
from ftsweep.sweep.trial import Trial


class TimeLimit(NamedTuple):
    seconds: int
    owner: str  # such as "partition debug" or "QOS normal"
    field: str  # the setting that chooses the owner


def check(trial: Trial, site: Site, targets: list[Partition]) -> Check:
    usable = [partition for partition in targets if not site.closed_by(partition, trial)]
    if targets and not usable:
        return _closed(trial, site, targets[0])
    if over := _over_time(trial, site, usable):
        return over
    if usable and not any(partition.up for partition in usable):
        message = f"{names_of(usable)} is not starting jobs at present"
        problem = Problem(message, "They will wait.", "backend.partition", code="partition-down")
        return Check(cautions=(problem,))
    return Check()


def time_limit(trial: Trial, site: Site, partition: Partition) -> TimeLimit | None:
    """The shortest limit on the trial's job in a partition, in Slurm's order of precedence."""
    accounts, account = site.accounts, option_of(trial, "account")
    qos = accounts.qos.get(accounts.qos_of(account, option_of(trial, "qos"), partition.name))
    flags = qos.flags if qos else ()
    found = []
    if partition.seconds and "PartitionTimeLimit" not in flags:
        found.append(TimeLimit(partition.seconds, f"partition {partition.name}", "partition"))
    if "limits" in site.config.enforced:
        owners = [(accounts.qos.get(partition.qos), "partition"), (qos, "qos")]
        walls = [
            TimeLimit(owner.seconds, f"QOS {owner.name}", field)
            for owner, field in (reversed(owners) if "OverPartQOS" in flags else owners)
            if owner and owner.seconds
        ]
        if (own := accounts.association(account, partition.name)) and own.seconds:
            walls.append(TimeLimit(own.seconds, f"account {own.account}", "account"))
        found += walls[:1]
    return min(found, default=None)


def _over_time(trial: Trial, site: Site, targets: list[Partition]) -> Check | None:
    seconds = trial.resources.seconds or 0

    def allows(partition: Partition) -> bool:
        limit = time_limit(trial, site, partition)
        return not limit or seconds <= limit.seconds

    if not targets or any(map(allows, targets)):
        return None
    limit = max(filter(None, (time_limit(trial, site, partition) for partition in targets)))
    others = ""
    if limit.field == "partition":
        fit = [p for p in site.open_to(trial) if p.up and p.has_room_for(trial.resources)]
        others = names_of(list(filter(allows, fit)))
    elif limit.field == "qos":
        own = site.accounts.association(option_of(trial, "account"), targets[0].name)
        known = [qos for qos in site.accounts.qos.values() if own and qos.name in own.qos]
        others = ", ".join(qos.name for qos in known if (qos.seconds or seconds) >= seconds)
    remedy = "Ask for less time" + (f", or set backend.{limit.field}: {others}." if others else ".")
    message = (
        f"{format_clock(seconds)} is over the limit of {limit.owner}, "
        f"{format_clock(limit.seconds)}, so the job would never start"
    )
    if limit.field == "qos" and _site_may_choose_qos(trial):
        message += ", unless the site gives it another QOS"
        return Check(cautions=(Problem(message, remedy, "resources.time", code="over-time-limit"),))
    refusal = Problem(message, remedy, "resources.time", code="over-time-limit")
    return Check((refusal,), time_limit=limit.seconds)


def _site_may_choose_qos(trial: Trial) -> bool:
    """A site that routes jobs to partitions often picks the QOS too, which sbatch does not show."""
    return trial.settings.get("choose_partition") is False and not option_of(trial, "qos")


def _closed(trial: Trial, site: Site, partition: Partition) -> Check:
    accounts, rule = site.accounts, site.closed_by(partition, trial)
    account, qos = option_of(trial, "account"), option_of(trial, "qos")
    field = "partition"
    choices = [p.name for p in site.open_to(trial) if p.has_room_for(trial.resources)]
    own = accounts.association(account, partition.name)
    if names := [name for name in accounts.names if not accounts.closed_by(partition, name, qos)]:
        field, choices = "account", names
    elif names := [
        q for q in (own.qos if own else ()) if not accounts.closed_by(partition, account, q)
    ]:
        field, choices = "qos", names
    remedy = f"Set it to {', '.join(choices)}." if choices else "Ask the site for access."
    if not accounts.associations and "Accounts=" in rule and not choices:
        field, remedy = "account", "Set it to one that may."
    message = f"partition {partition.name} has {rule}, so this job"
    # Slurm applies the lists of accounts and QOS only where it enforces associations.
    is_known = bool(accounts.associations) and accounts.parents is not None
    if rule.startswith("AllowGroups") or (is_known and site.config.enforced):
        return Check((Problem(f"{message} would never start", remedy, f"backend.{field}"),))
    caution = Problem(
        f"{message} may never start", remedy, f"backend.{field}", code="partition-closed"
    )
    return Check(cautions=(caution,))
