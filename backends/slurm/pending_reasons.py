"""Why a job is pending, in plain words, and whether it will ever start by itself."""

from __future__ import annotations

import re

# A pattern for the start of Slurm's reason, and its meaning. The first match wins.
_NEVER_CLEARS = (
    (r"PartitionTimeLimit", "its time is over the partition's limit"),
    (r"PartitionNodeLimit", "the partition does not allow this many nodes"),
    (r"PartitionConfig", "its time or size is over the partition's limits, or it may not use it"),
    (r"BadConstraints", "no node has what it asks for"),
    (r"(QOS|Assoc)MaxWallDuration", "its time is over the limit of the account or QOS"),
    (r"(QOS|Assoc)Max\w+Per(Job|Node)|MaxMemPerLimit", "it asks for more than one job may have"),
    (r"QOSMin", "it asks for less than the QOS requires"),
    (r"InvalidAccount|AccountNotAllowed", "the account may not be used here"),
    (r"InvalidQOS|QOSNotAllowed", "the QOS may not be used here"),
    (r"DependencyNeverSatisfied", "a job that it depends on has failed"),
    (r"JobHeldUser", "it is held until `scontrol release`"),
    (r"JobHeldAdmin", "an administrator has held it"),
    (r"JobHoldMaxRequeue|.*requeued.(in.)?held", "it was requeued and held: `scontrol release` it"),
    (r"ReservationDeleted", "its reservation was deleted"),
)
_CLEARS = (
    (r"Priority", "behind jobs with higher priority"),
    (r"Resources", "waiting for free resources"),
    (r"JobArrayTaskLimit", "waiting its turn under max_parallel"),
    (r"BeginTime", "waiting for its start time"),
    (r"Dependency", "waiting for another job"),
    (r"Licenses", "waiting for a licence"),
    (r"Reservation|ReqNodeNotAvail, Reserved", "waiting for a reservation or maintenance"),
    (r"ReqNodeNotAvail|NodeDown|Nodes required", "its nodes are down, drained or reserved"),
    (r"Partition(Down|Inactive)", "the partition is not starting jobs"),
    (r"Prolog|Cleaning", "its node is being prepared"),
)
# These clear too. Slurm's reason is shown with them, since it names the limit.
_AT_A_LIMIT = (
    (r"(QOS|Assoc)\w*(MaxJobs|GrpJobs|JobLimit)", "at the limit on running jobs"),
    (r"(QOS|Assoc|Max)\w*PerUser", "at your limit on resources in use"),
    (r"QOS|Assoc|Max\w+PerAccount", "at a limit of the account or QOS"),
)
_PER_USER = re.compile(r"QOSMax(?!Jobs)\w+PerUser")


def explain(reason: str, alone: bool) -> tuple[str, bool]:
    """Words for a reason, and whether it never clears. `alone`: the user has no job running."""
    if alone and _PER_USER.match(reason):
        return f"will never start: it alone is over your limit on resources ({reason})", True
    for pattern, words in _NEVER_CLEARS:
        if re.match(pattern, reason):
            return f"will never start: {words} ({reason})", True
    for pattern, words in _CLEARS:
        if re.match(pattern, reason):
            return words, False
    for pattern, words in _AT_A_LIMIT:
        if re.match(pattern, reason):
            return f"{words} ({reason})", False
    return reason, False
