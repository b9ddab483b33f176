"""The whole loop through a real OpenSSH server on loopback, with throwaway keys."""

import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from ftsweep.service.sweeps import open_sweep
from tests.support.terminal import Terminal
from tests.support.waiting import until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not (SSHD and shutil.which("ssh")), reason="needs OpenSSH")


@pytest.fixture
def log_in(tmp_path, tmp_path_factory):
    keys = tmp_path_factory.mktemp("ssh")
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (keys / "known").write_text(f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
    (keys / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nPidFile none\n"
        f"AuthorizedKeysFile {keys}/user.pub\nAuthenticationMethods publickey\n"
        "StrictModes no\nUsePAM no\nDisableForwarding yes\n"
    )
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # as the system's service would
    kept = [f"{k}={v}" for k, v in os.environ.items() if k.startswith("FTSWEEP_") or k == "PATH"]
    shell = ["env", *kept, "CUDA_VISIBLE_DEVICES=", "LANG=C.UTF-8", "PS1=remote> ", "sh"]
    client = [
        *("ssh", "-t", "-F", "none", "-p", port, "-i", keys / "user"),
        *("-o", f"UserKnownHostsFile={keys}/known", "-o", "StrictHostKeyChecking=yes"),
        *("-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-o", "BatchMode=yes"),
        f"{getpass.getuser()}@127.0.0.1",
        f"cd {shlex.quote(str(tmp_path))} && exec {shlex.join(shell)}",
    ]

    @contextmanager
    def connect():
        with Terminal(*client, size=(100, 30)) as terminal:
            terminal.sees("remote>")
            terminal.type("ftsweep\r")
            terminal.server = psutil.Process(server.pid)
            yield terminal

    log = keys / "log"
    with subprocess.Popen([SSHD, "-D", "-f", keys / "config", "-E", log]) as server:
        try:
            until(lambda: server.poll() or (log.exists() and "listening" in log.read_text()))
            assert server.poll() is None, log.read_text()
            yield connect
        finally:
            server.terminate()


def test_submit_lose_the_connection_come_back_cancel_and_resubmit(ws, log_in, write_preset):
    write_preset("policy: {max_parallel: 2}\nparams: {mode: wait}\ngrid: {lr: [1, 2, 3]}", "remote")
    with log_in() as terminal:
        terminal.sees("No sweeps yet")
        terminal.press("o")
        terminal.sees("remote")
        terminal.type("remote")
        terminal.settle()
        terminal.press("enter")
        terminal.sees("Compose", "3 trials")
        terminal.press("ctrl+r")
        terminal.sees("Review", "ctrl+g submit")
        terminal.press("s")
        terminal.sees("y yes")
        terminal.press("y")
        terminal.sees("2 running", "hello from wait 1")
        (app,) = (p for p in terminal.server.children(recursive=True) if p.name() == "ftsweep")
        terminal.child.kill(signal.SIGKILL)
        until(lambda: not app.is_running() or app.status() == psutil.STATUS_ZOMBIE, timeout=10)

    with log_in() as terminal:
        terminal.sees("remote", "2 running")
        terminal.press("enter")
        terminal.sees("hello from wait 1")
        terminal.press("c")
        terminal.sees("Cancel 1 job?")
        terminal.press("y")
        terminal.sees("2 running  1 cancelled")
        terminal.press("r")
        terminal.sees("Resubmit 1 job")
        Path("go").touch()
        terminal.press("y")
        terminal.sees("3 succeeded")
        terminal.press("q")
        terminal.sees("remote>")

    attempts = [[a.state for a in row.attempts] for row in open_sweep(ws, "remote").status().rows]
    assert attempts == [["cancelled", "succeeded"], ["succeeded"], ["succeeded"]]
