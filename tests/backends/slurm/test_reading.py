"""Slurm's output and our scripts, without a cluster.

Lines marked with a later version than 22.05 are model-written from its documentation.
"""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftsweep.backends.contract import Gpu
from ftsweep.backends.slurm import cluster, queries, sbatch_errors, site, states
from ftsweep.backends.slurm.commands import Reply
from ftsweep.backends.slurm.pending_reasons import explain
from ftsweep.errors import InputError
from ftsweep.sweep.trial import Resources

NOWHERE = Path("/no/such/file")


def squeue_line(ids="7", state="FAILED", code="0", preempted="N/A", reason="None", name="s.tok"):
    return "\x1f".join(
        [ids, state, "n1", "10", "20", "30", code, "0", preempted, reason, name, "\n"]
    )


def report_of(**fields):
    return states.from_row(queries.parse_squeue(squeue_line(**fields))["7"], NOWHERE)


@pytest.mark.parametrize(
    ("code", "status"),
    [("768", 3), ("9", -9), ("3:0", 3), ("0:9", -9)],
    ids=["22.05", "22.05 signal", "23.02", "23.02 signal"],
)
def test_exit_codes(code, status):
    assert report_of(code=code).exit_code == status


@pytest.mark.parametrize(
    ("word", "state", "left", "cause"),
    [
        ("COMPLETING", "running", False, None),
        ("SUSPENDED", "running", False, None),
        ("CONFIGURING", "queued", False, None),
        ("REQUEUE_HOLD", "queued", False, None),
        ("OUT_OF_MEMORY", "failed", True, "host_oom"),
        ("TIMEOUT", "failed", True, "timeout"),
        ("BOOT_FAIL", "failed", True, "node_failure"),
        ("EXPEDITING", "queued", False, None),
        ("SOMETHING_NEW", None, False, None),
    ],
)
def test_states(word, state, left, cause):
    report = report_of(state=word)
    assert (report.state, report.left, report.cause) == (state, left, cause)


def test_ends_that_slurm_calls_failed():
    assert report_of(code="256", preempted="25").cause == "preempted"
    assert "FTSWEEP_HOME" in report_of(code="0:53").note


def test_rows_that_do_not_parse_are_skipped():
    text = squeue_line(name="a|b\nc") + squeue_line("9+1") + "CLUSTER: x\n" + squeue_line("8_2")
    assert list(queries.parse_squeue(text)) == ["7", "8_2"]


@pytest.mark.parametrize(
    ("ids", "indexes"),
    [("12_[3-9%1]", range(3, 10)), ("12_[0-6:3,8]", [0, 3, 6, 8]), ("12_[3,6,...]", [])],
)
def test_ranges(ids, indexes):
    assert queries.expand(ids) == [f"12_{index}" for index in indexes]


@given(st.sets(st.tuples(st.integers(1, 3), st.integers(0, 40))))
def test_compressed_ids_name_the_same_jobs(pairs):
    ids = ["99", *(f"{array}_{index}" for array, index in pairs)]
    words = queries.compress(ids)
    assert len(words) <= 4 and sorted(i for w in words for i in queries.expand(w)) == sorted(ids)


def test_a_tasks_own_row_beats_a_stale_range():
    rows = queries.parse_sacct(
        "4_1|CANCELLED by 1000|n1|1|2|3|0:0|s\n"
        "4_[1-2]|PENDING|None assigned|1|Unknown|Unknown|0:0|s\n"
        "5|CANCELLED by 0|None assigned|1|None|3|0:0|s\n".replace("|", "\x1f")  # None: 23.02
    )
    assert [(row.state, row.started) for row in rows.values()] == [
        ("CANCELLED", 2),
        ("PENDING", None),
        ("CANCELLED", None),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("slurmstepd: error: *** JOB 1 ON n CANCELLED AT T DUE TO TIME LIMIT ***", "timeout"),
        ("slurmstepd: error: Detected 1 oom-kill event(s) in StepId=1.batch.", "host_oom"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=1.batch.", "host_oom"),  # 23.02
        ("[T] error: *** JOB 1 ON n CANCELLED AT T DUE to SIGNAL Terminated ***", None),  # 25.05
        (
            "*** JOB 1 ON n CANCELLED AT T DUE TO NODE FAILURE, SEE SLURMCTLD LOG ***",
            "node_failure",
        ),
    ],
)
def test_slurms_messages(line, cause):
    report = states.from_messages(line)
    assert report.left and report.cause == cause


@pytest.mark.parametrize(
    ("reason", "alone", "stuck"),
    [
        ("Priority", True, False),
        ("QOSMaxWallDurationPerJobLimit", False, True),
        ("AssocMaxGRESPerJob", False, True),
        ("QOSMaxGRESPerUser", True, True),
        ("QOSMaxGRESPerUser", False, False),
        ("QOSMaxJobsPerUserLimit", True, False),
        ("launch failed requeued held", False, True),
        ("ReqNodeNotAvail, UnavailableNodes:n[1-2]", True, False),
    ],
)
def test_reasons(reason, alone, stuck):
    words, never = explain(reason, alone)
    assert never == stuck and words != reason


@pytest.mark.parametrize(
    ("done", "verdict"),
    [
        (Reply(1, stderr="submission failed: Socket timed out on send/recv operation"), "unknown"),
        (Reply(1, stderr="submission failed: Zero Bytes were transmitted or received"), "unknown"),
        (Reply(-9), "unknown"),
        (Reply(0, stdout="Thank you"), "unknown"),
        (Reply(1, stderr="sbatch: error: AssocMaxSubmitJobLimit\nJob violates"), "full"),
        (
            Reply(1, stderr="sbatch: error: QOSMaxGRESPerJob\n... (job submit limit, user's"),
            "refused",
        ),
        (Reply(1, stdout="Mind our communication rules\nERROR: no such queue"), "refused"),
        (Reply(1, stdout="-----\n"), "unknown"),
        (Reply(255, stderr="sbatch: error: Invalid --time specification"), "refused"),
    ],
)
def test_sbatchs_failures(done, verdict):
    assert sbatch_errors.verdict(done) == verdict


SINFO = """\
g1|all*|up|4:00:00|mixed|gpu:h100:8(S:0-1),shard:8|gpu:h100:3(IDX:0,2-3),shard:0|64|9000|(null)|
g1|long|up|infinite|mixed-|gpu:h100:8(S:0-1),shard:8|gpu:h100:3(IDX:0,2-3),shard:0|64|9000|(null)|
g1|preempt|up|infinite|mixed|gpu:h100:8(S:0-1)|gpu:h100:3(IDX:0,2-3)|64|9000|(null)|
g2|preempt|up|infinite|drained*|gpu:h100:8|gpu:h100:0(IDX:N/A)|64|9000|(null)|
g3|all*|up|4:00:00|idle~|gpu:a100_3g.40gb:2,gpu:a100:1|gpu:0|64|9000|(null)|
g4|old|down|30:00|idle|gpu:4|gpu:(null):1(IDX:0)|64|9000|(null)|
c1|cpu|up|2-00:00:00|allocated|(null)|gpu:0|64|9000|(null)|
"""


def test_free_gpus_count_each_usable_node_once():
    assert cluster.gpus(cluster.parse_partitions(SINFO)) == (
        Gpu("", 4, 4, 3),
        Gpu("a100", 1, 1, 1),
        Gpu("a100_3g.40gb", 2, 2, 2),
        Gpu("h100", 8, 16, 5),
    )


@pytest.mark.parametrize(
    ("asked", "partition"),
    [
        (Resources("h100", 8), "long"),
        (Resources("h100", 8, nodes=2), "preempt"),
        (Resources("a100", 1, seconds=10**6), "all"),
        (Resources(None, 1), "all"),
        (Resources(None, 1, seconds=10**6), "long"),
        (Resources("v100", 1), None),
    ],
)
def test_the_choice_of_partition(asked, partition):
    assert cluster.choose_partition(asked, cluster.parse_partitions(SINFO)) == partition


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("MaxArraySize            = 10\n", 10),
        ("MaxArraySize = 0\nAccountingStorageType = (null)\n", 1),  # (null): 23.11
        ("MaxArraySize = 9999\nSchedulerParameters = defer,max_array_tasks=50\n", 50),
    ],
)
def test_the_largest_array(text, size):
    assert cluster.parse_config(text) == cluster.Config("", size, accounting=False)


@pytest.mark.parametrize(
    ("settings", "option"),
    [
        ({}, "--gres=gpu:h100:2"),
        ({"gpu_syntax": "gres-untyped"}, "--gres=gpu:2"),
        ({"gpu_syntax": "gpus-per-node"}, "--gpus-per-node=2"),
        ({"gpu_syntax": "gpus-per-node-typed"}, "--gpus-per-node=h100:2"),
        ({"constraint": "ib", "constraints": {"H100": ["a", "b"]}}, "--constraint='a|b'"),
        ({"cluster": "wice"}, "--clusters=wice"),
        ({"job_name": "lab7-vision:"}, "--job-name=lab7-vision:s.TOKEN"),
        ({"job_name": "lab7-vision:trial1"}, "--job-name=lab7-vision:trial1.TOKEN"),
        ({"cpus_per_gpu": 6}, "--cpus-per-task=12"),
        ({"mem_per_gpu": "30G"}, "--mem=60G"),
        ({"extra": {"gres": "scratch:9"}}, "--gres=gpu:h100:2,scratch:9"),
        ({"partition": "cpu", "partitions": {"H100": ["a", "b"]}}, "--partition=a,b"),
        ({"extra": {"--exclusive": True, "nice": False}}, "--exclusive"),
    ],
)
def test_the_script_has_the_sites_syntax_and_no_hidden_option(bench, settings, option):
    text = bench.backend.plan(bench.jobs(1, settings, gpu="h100", gpus=2)[0]).text
    assert f"#SBATCH {option}\n" in text
    assert not any(word in text for word in ("--time", "--signal", "wckey", "srun", "--nice"))


@pytest.mark.parametrize(
    "settings",
    [
        {"account": "a\nrm -r x"},
        {"extra": {"comment": "a\nb"}},
        {"extra": {"job_name": "x"}},
        {"extra": {"arr": "0-9"}},
        {"extra": {"J": "x"}},
        {"watcher_extra": {"a b": 1}},
        {"cluster": "a,b"},
        {"cluster": "all"},
        {"job_name": "a,b"},
        {"job_name": "a\nb"},
    ],
)
def test_settings_that_would_break_the_script_are_refused(bench, settings):
    with pytest.raises(InputError, match=f"backend.{next(iter(settings))}"):
        bench.backend.plan(bench.jobs(1, settings)[0])


def test_memory_for_each_gpu_needs_a_unit(bench):
    with pytest.raises(InputError, match=r"backend\.mem_per_gpu"):
        bench.backend.plan(bench.jobs(1, {"mem_per_gpu": "lots"}, gpus=1)[0])


def test_types_come_from_features_where_gres_has_none():
    partitions = cluster.parse_partitions(
        "g1|p|up|1:00|idle|gpu:no_consume:1|gpu:0|64|9000|ib,v100,v100-32g|\n"
        "g2|p|up|1:00|idle|gpu:h100:no_consume:2|gpu:0|64|9000|a100|\n"
        "g3|p|up|1:00|idle|(null)|gpu:0|64|9000|gh200,epyc7742|\n"
    )
    assert cluster.gpus(partitions) == (
        Gpu("gh200"),
        Gpu("h100", 2, 2, 2),
        Gpu("v100", 1, 1, 1),
        Gpu("v100-32g", 1, 1, 1),
    )


@pytest.mark.parametrize(
    ("constraint", "met"),
    [
        *[(text, True) for text in ("", "a", "a&b", "x|b", "(x|a)&b", "[a*2&b*1]")],
        *[(text, False) for text in ("x", "a&x", "a,x", "(x|y)&b")],
    ],
)
def test_constraints(constraint, met):
    assert site.meets(cluster.Node("n", True, {}, {}, 1, 1, ("a", "b")), constraint) is met


def test_host_lists():
    assert cluster.expand_hosts("g[08-10,3],c1,r[1-2]n[5]") == [
        *("g08", "g09", "g10", "g3", "c1", "r1n5", "r2n5")
    ]
