"""`pytest --quick`: the tests that are cheap enough to run on several versions of Python.

A test is quick because of what it does, wherever its file is. It is left out if it:

- is marked `slow`, `slurm` or `torch`;
- drives the app, as the `async` tests do;
- starts a process or a server, where it is stopped;
- needs a library, a cluster or a file system that only the full run has, where CI skips nothing.

The `quick` mark allows the app and processes, so that a few tests try those on every version.
"""

import inspect
import re
import sys
import threading
from pathlib import Path

import pytest

_SLOW_MARKS = {"slow", "slurm", "torch"}
_SLOW_EVENTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.system", "socket.bind"}
_MISSING_MODULE = re.compile(r"^E +ModuleNotFoundError: No module named '(\w+)", re.MULTILINE)
_CONSTRAINTS = Path(__file__).parents[2] / "constraints.txt"
_LEFT_OUT = "not quick"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the quick tests")


def pytest_configure(config):
    if config.getoption("quick"):
        config.pluginmanager.register(QuickTests())


class NotQuick(pytest.skip.Exception):
    """Not an `Exception`, so the code under test does not catch it."""


def _may_be_quick(item):
    marks = {mark.name for mark in item.iter_markers()}
    is_async = inspect.iscoroutinefunction(item.function)
    return not marks & _SLOW_MARKS and ("quick" in marks or not is_async)


def _lacks_a_library(report):
    """Only libraries that we pin count: a module that Python itself has dropped is a failure."""
    missing = _MISSING_MODULE.findall(report.longreprtext) if report.failed else []
    pinned = _CONSTRAINTS.read_text().replace("-", "_") if missing else ""
    return any(re.search(rf"(?mi)^{name}(_\w+)?==", pinned) for name in missing)


def _leave_out(report):
    report.outcome, report.longrepr = "skipped", (report.fspath, 0, _LEFT_OUT)


class QuickTests:
    def __init__(self):
        self.is_guarding = False
        sys.addaudithook(self._guard)

    def _guard(self, event, arguments):
        in_test = event in _SLOW_EVENTS and threading.current_thread() is threading.main_thread()
        if in_test and self.is_guarding:
            raise NotQuick(event)

    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if not _may_be_quick(item)])
        items[:] = filter(_may_be_quick, items)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        report = yield
        if _lacks_a_library(report):
            _leave_out(report)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        self.is_guarding = item.get_closest_marker("quick") is None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self):
        self.is_guarding = False

    # The outermost wrapper, so that it has the last word after the rule that CI skips nothing.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        was_stopped = call.excinfo is not None and call.excinfo.errisinstance(pytest.skip.Exception)
        if not item.get_closest_marker("quick") and (was_stopped or _lacks_a_library(report)):
            _leave_out(report)
        return report
