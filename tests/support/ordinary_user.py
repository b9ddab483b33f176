"""A user who is not root, with an installation of ftsweep that such a user can read.

The checkout and its Python may lie in a private folder, so the installation is a copy in /tmp,
on Debian's Python.
"""

import contextlib
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
SYSTEM_PYTHON = "/usr/bin/python3"
_ACCOUNT = "nobody"  # every machine has it, and Slurm wants an account that exists
_COMMAND = "#!{python}\nfrom ftsweep.cli.main import main\nraise SystemExit(main())\n"


class ReadableInstallation:
    """A virtual environment in `folder`, with the package in `source` and what it depends on."""

    def __init__(self, folder: Path, source: Path = ROOT):
        self.bin = folder / "bin"
        self.python = str(self.bin / "python")
        subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", folder], check=True)
        (self.packages,) = folder.glob("lib/python*/site-packages")
        self._add_dependencies()
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source / "ftsweep", self.packages / "ftsweep", ignore=ignored)
        self._add_entry_points()
        (self.bin / "ftsweep").write_text(_COMMAND.format(python=self.python))
        (self.bin / "ftsweep").chmod(0o755)
        compile_all = [self.python, "-m", "compileall", "-q", self.packages / "ftsweep"]
        subprocess.run(compile_all, check=True)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)

    def add_module(self, file: Path) -> Path:
        """Copy a file of the tests to where the user can run or import it."""
        copy = Path(shutil.copy(file, self.packages))
        copy.chmod(0o644)
        return copy

    def _add_dependencies(self):
        wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        if self.packages.parent.name != "python{}.{}".format(*sys.version_info):
            pip = [sys.executable, "-m", "pip", "--python", self.python, "install", "--quiet"]
            subprocess.run([*pip, "-c", ROOT / "constraints.txt", *wanted], check=True)
            return
        for file in _files_of(wanted):  # the same version of Python, so copying is enough
            if ".." not in file.parts and os.path.exists(file.locate()):
                (self.packages / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), self.packages / file)

    def _add_entry_points(self):
        installed = metadata.distribution("ftsweep")
        info = self.packages / f"ftsweep-{installed.version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: ftsweep\nVersion: {installed.version}\n")
        (info / "entry_points.txt").write_text(installed.read_text("entry_points.txt"))


def _files_of(requirements):
    """The installed files of these requirements, and of theirs."""
    todo, seen, files = list(map(Requirement, requirements)), set(), set()
    for requirement in todo:
        extras = ("", *sorted(requirement.extras))
        if (requirement.name, extras) in seen:
            continue
        seen.add((requirement.name, extras))
        distribution = metadata.distribution(requirement.name)
        files.update(distribution.files)
        for needed in map(Requirement, distribution.requires or ()):
            if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in extras):
                todo.append(needed)
    return files


@contextlib.contextmanager
def readable_folder():
    """A new folder in /tmp that every user can enter."""
    with tempfile.TemporaryDirectory(prefix="ftu-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


class OrdinaryUser:
    """`home` becomes the user's, and holds the state. `local` is for the config and the locks.

    `prefix` goes before each command, to run it on another host.
    """

    def __init__(self, installation, home: Path, local: Path, prefix=()):
        account = pwd.getpwnam(_ACCOUNT)
        self.name, self.uid, self.gid = _ACCOUNT, account.pw_uid, account.pw_gid
        self.installation, self.python = installation, installation.python
        self.home, self.local = self.own(home), self.own(local)
        self.prefix = list(prefix)
        self.config = local / "config.toml"
        self.env = {
            "PATH": f"{installation.bin}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(home),
            "USER": self.name,
            "LOGNAME": self.name,
            "LANG": "C.UTF-8",
            "CUDA_VISIBLE_DEVICES": "",
            "FTSWEEP_HOME": str(home / "state"),
            "FTSWEEP_CONFIG": str(self.config),
            "FTSWEEP_LOCKS": str(local / "locks"),
        }

    def own(self, folder: Path) -> Path:
        """Make a folder that belongs to the user."""
        folder.mkdir(exist_ok=True)
        os.chown(folder, self.uid, self.gid)
        return folder

    def command(self, *argv) -> list[str]:
        """What root runs, with `env`, to run this as the user in the user's home."""
        become = ["setpriv", f"--reuid={self.uid}", f"--regid={self.gid}", "--clear-groups"]
        return list(map(str, (*self.prefix, *become, "env", "-C", self.home, *argv)))

    def start(self, *argv, env=(), **options) -> subprocess.Popen:
        return subprocess.Popen(
            self.command(*argv), env=self.env | dict(env), cwd="/", text=True, **options
        )

    def run(self, *argv, ok=0, env=(), input="", timeout=400) -> subprocess.CompletedProcess:
        """Run a command, and check its exit status unless `ok` is None."""
        done = subprocess.run(
            self.command(*argv),
            env=self.env | dict(env),
            cwd="/",
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback (most" not in done.stderr, done.stderr
        assert ok is None or done.returncode == ok, done.stdout + done.stderr
        return done

    def end_processes(self):
        """Kill what was started with this user's state folder."""
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("FTSWEEP_HOME") == self.env["FTSWEEP_HOME"]:
                    process.kill()


@pytest.fixture(scope="session")
def readable_installation():
    if os.geteuid() != 0:
        pytest.skip("only root can run a test as another user")
    with readable_folder() as folder:
        yield ReadableInstallation(folder)


@pytest.fixture
def ordinary_user(readable_installation):
    """With a home on the local disk. For Slurm, add SLURM_CONF to its `env`."""
    with readable_folder() as folder:
        user = OrdinaryUser(readable_installation, folder / "home", folder / "local")
        yield user
        user.end_processes()
