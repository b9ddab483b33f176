"""The released code, taken from the repository's history, and an upgrade from it in place."""

import compileall
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASE = "aa7f1d3"
_FOLDERS = ("ftsweep", "backends", "presets", "tui")


@pytest.fixture(scope="session")
def released_code(tmp_path_factory):
    """A folder that holds the released `ftsweep` package, for PYTHONPATH."""
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", RELEASE, *_FOLDERS], capture_output=True
    )
    if archive.returncode != 0:
        pytest.skip(
            f"the release, commit {RELEASE}, is not in this checkout; in a shallow clone, run"
            f" `git fetch --unshallow` ({archive.stderr.decode().strip()})"
        )
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    compileall.compile_dir(folder, quiet=1)  # or PYTHONDONTWRITEBYTECODE slows every command
    return folder


class Installation:
    """The `ftsweep` that new processes import. Its path stays the same when its files change."""

    def __init__(self, folder):
        self.package = folder / "ftsweep"

    def install(self, source):
        link = self.package.with_name("next")
        link.symlink_to(source / "ftsweep")
        link.replace(self.package)
        code = "import ftsweep; print(ftsweep.__file__)"
        found = subprocess.check_output([sys.executable, "-Pc", code], text=True).strip()
        assert Path(found).samefile(source / "ftsweep" / "__init__.py")

    def uninstall(self):
        """What pip leaves between removing one version and writing the next."""
        self.package.unlink()

    def upgrade(self):
        self.install(ROOT)


@pytest.fixture
def installation(released_code, tmp_path_factory, monkeypatch):
    """Commands run the release until `installation.upgrade()`. The test's own imports do not."""
    folder = tmp_path_factory.mktemp("installed")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    installed = Installation(folder)
    installed.install(released_code)
    return installed
