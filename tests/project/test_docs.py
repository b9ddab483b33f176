"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from ftsweep.cli.group import COMMANDS
from ftsweep.config import read_config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def examples(page):
    for language, text in BLOCK.findall(page.read_text()):
        named = re.match(r"# ([\w./-]+\.\w+)\n", text)
        is_config = language == "toml" and re.search(r"^\[(profiles|keys)", text, re.M)
        if named or is_config or language in ("python", "console"):
            yield language, named and Path(named[1]), text


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_examples_run_in_order(page, ws):
    for language, file, text in examples(page):
        if file:
            file.write_text(text)
        if language == "python":
            run(sys.executable, "-c", text)
        elif language == "console":
            for line in re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.M):
                run("bash", "-c", line)
        elif file and language in ("yaml", "toml"):
            run("ftsweep", "preview", file)
        elif language == "toml":
            ws.config_path.write_text(text)
            ws.config = read_config(ws.config_path)
            for profile in ws.config.profiles:
                ws.settings(profile)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_every_command_and_page_is_listed():
    commands, readme = (ROOT / "docs/commands.md").read_text(), PAGES[0].read_text()
    assert [name for name in COMMANDS if f"`ftsweep {name}" not in commands] == []
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
