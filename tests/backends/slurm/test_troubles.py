"""The adapter on private clusters that are limited, broken or preempting."""

import sys

import pytest

from ftsweep.backends.contract import Batch
from ftsweep.backends.slurm.polling import NO_ACCOUNTING
from ftsweep.errors import BackendError
from tests.support.waiting import until

pytestmark = pytest.mark.slurm
LATER = {"extra": {"begin": "now+1hour"}}


def running(report):
    return report.state == "running"


def test_the_ways_a_job_ends_are_told_apart_with_and_without_a_row(bench, private_cluster):
    cluster = private_cluster(
        "PreemptType=preempt/partition_prio",
        "PreemptMode=CANCEL",
        "PartitionName=urgent Nodes=node3 PriorityTier=9",
        "JobAcctGatherType=jobacct_gather/linux",
        "JobAcctGatherParams=OverMemoryKill",
        "JobAcctGatherFrequency=1",
    )

    def start(node, shell="sleep 600", **resources):
        settings = {"extra": {"nodelist": node, "no-requeue": True}}
        return bench.submit(bench.jobs(1, settings, **resources), shell)[0]

    hog = f"{sys.executable} -c 'import time; x = b\"x\" * 80_000_000; time.sleep(600)'"
    jobs = {
        "host_oom": start("node1", hog, mem_mib=30),
        None: start("node1"),
        "node_failure": start("node2"),
        "preempted": start("node3", gpus=4),
    }
    bench.reports(list(jobs.values())[1:], running)
    until(lambda: len(list(bench.folder.glob("slurm/*.out"))) == len(jobs))
    cluster.run("scancel", jobs[None].id)
    cluster.run("scontrol", "update", "nodename=node2", "state=down", "reason=test")
    bench.submit(bench.jobs(1, {"partition": "urgent"}, gpus=4))

    reports = bench.reports(list(jobs.values()))
    assert [report.cause for report in reports] == list(jobs)
    assert [report.state for report in reports] == ["failed", "cancelled", "failed", "failed"]
    assert bench.backend.poll(list(jobs.values()), 0).notices == (NO_ACCOUNTING,)

    # Once the controller has forgotten them, Slurm's messages are all that is left.
    cluster.stop()
    for file in (cluster.folder / "state").glob("job_state*"):
        file.unlink()
    cluster.up()
    del jobs["node_failure"]  # a node that has really failed writes no message
    assert [report.cause for report in bench.reports(list(jobs.values()))] == list(jobs)


def test_a_requeue_after_preemption_says_so(bench, private_cluster):
    private_cluster(
        "PreemptType=preempt/partition_prio",
        "PreemptMode=REQUEUE",
        "PartitionName=urgent Nodes=node3 PriorityTier=9",
    )
    jobs = bench.submit(bench.jobs(1, {"partition": "a100"}, gpus=4), "touch began; sleep 600")
    until((bench.root / "began").exists)
    bench.submit(bench.jobs(1, {"partition": "urgent"}, gpus=4))
    [report] = bench.reports(jobs, lambda r: r.state == "queued")
    assert report.note.startswith("requeued (preempted")


def test_limits_and_accounting(bench, private_cluster):
    cluster = private_cluster("AccountingStorageEnforce=limits,qos", accounting=True)

    def limit(text):
        cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", text)

    def answer_to(count):
        return bench.backend.submit(bench.batch(bench.jobs(count, LATER)))

    limit("MaxSubmitJobsPerUser=0")
    [refusal] = until(lambda: bench.backend.check(bench.jobs()).refusals)
    assert "QOSMaxSubmitJobPerUserLimit" in refusal.message
    limit("MaxSubmitJobsPerUser=12")
    until(lambda: not bench.backend.check(bench.jobs()).refusals)

    def accounted(job, *states):
        rows = cluster.run("sacct", "-XnP", "-o", "JobID,State", "-j", job.id).split()
        return any(f"{job.id}|{state}" in rows for state in states)

    # Accounting can lose an array task that ends before it has heard of the start.
    ended = bench.submit(bench.jobs(3), "until [ -e go$1 ]; do sleep .1; done; exit $1")
    for index, job in enumerate(ended):
        until(lambda job=job: accounted(job, "RUNNING"))
        (bench.root / f"go{index}").touch()
    bench.reports(ended)
    waiting = bench.submit(bench.jobs(10, LATER))
    answer = answer_to(5)
    assert (answer.outcome, answer.retry_size) == ("deferred", 2)
    assert answer_to(2).outcome == "accepted" and answer_to(1).retry_size == 0
    assert [problem.code for problem in bench.backend.check(bench.jobs()).cautions] == [
        "submit-limit"
    ]
    [refusal] = bench.backend.check(bench.jobs(1, {"account": "nope"})).refusals
    assert refusal.field == "backend.account"

    # Jobs that have left the queue are asked of sacct, and only while it answers.
    bench.backend.cancel(waiting)
    until(lambda: all(accounted(job, "COMPLETED", "FAILED") for job in ended))
    cluster.stop()
    for file in (cluster.folder / "state").glob("job_state*"):
        file.unlink()
    cluster.up()
    assert [report.exit_code for report in bench.reports(ended)] == [0, 1, 2]
    assert {report.state for report in bench.reports(waiting)} == {"cancelled"}
    lost = Batch(token=ended[0].token, jobs=tuple(ended))
    assert bench.backend.find(lost) == tuple(job.id for job in ended)

    cluster.stop("slurmdbd")
    poll = bench.backend.poll(ended, 0)
    assert {(r.state, r.left) for r in poll.reports.values()} == {(None, False)}
    assert "accounting is not answering" in poll.notices[0]
    with pytest.raises(BackendError):
        bench.backend.find(lost)


def test_a_stopped_controller_gives_errors_and_is_asked_less(bench, private_cluster, calls):
    cluster = private_cluster("MessageTimeout=2")
    jobs = bench.submit(bench.jobs(2, LATER))
    cluster.stop()
    calls()
    for _ in range(3):
        with pytest.raises(BackendError, match="Unable to contact slurm controller"):
            bench.another().poll(jobs, 60)
    assert calls() == ["squeue"]
    answer = bench.backend.submit(bench.batch(bench.jobs()))
    assert (answer.outcome, answer.retry_size) == ("deferred", 0)
    assert "does not answer" in bench.backend.doctor({})[0].message

    cluster.up()
    assert {r.state for r in bench.backend.poll(jobs, 0).reports.values()} == {"queued"}
    assert len(cluster.jobs(bench.folder, "JobID")) == 2


@pytest.mark.parametrize("deadline", [60, 1], ids=["its own timeout", "our deadline"])
def test_an_sbatch_that_times_out_is_unknown_and_then_found(bench, private_cluster, deadline):
    cluster = private_cluster("MessageTimeout=2")
    batch = bench.batch(bench.jobs(2, LATER))
    with cluster.frozen():
        assert bench.another(call=deadline).submit(batch).outcome == "unknown"
    assert len(until(lambda: bench.backend.find(batch))) == 2
