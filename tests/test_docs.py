"""The manual is current: its commands run, its links lead somewhere, and it covers every option."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.field_reference import field_reference
from tests.support.programs import EXAMPLES, ROOT
from trainbudget_batch.cli import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Installing and testing are what the set-up of these tests and tests/test_packaging.py do.
SET_UP = ("pip install", "make ", "python3 -m venv")


def _read(page):
    return page.read_text(encoding="utf-8")


def _script(block):
    lines = [line for line in block.replace("\\\n", " ").splitlines() if not line.startswith(SET_UP)]
    expecting = (re.sub(r"^(.*?)\s*# exit (\d)\b.*", r"code=0; \1 || code=$?; test $code = \2", line) for line in lines)
    return "\n".join(expecting)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", _read(page))], ids=lambda page: page.name
)
def test_every_command_runs_and_prints_what_is_shown(page):
    shutil.copytree(EXAMPLES, "scenarios")
    identity = {f"GIT_{who}_{what}": "docs" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    environment = os.environ | identity | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, block in BLOCK.findall(_read(page)):
        if language == "yaml" and (named := re.match(r"# (\S+\.ya?ml)\n", block)):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language in ("sh", "python"):
            command = ["bash", "-ec", _script(block)] if language == "sh" else [sys.executable, "-c", block]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"
            printed += done.stdout
        elif language == "text":
            assert block.strip() in printed


def test_the_field_reference_is_current():
    assert _read(ROOT / "docs/fields.md") == field_reference(), "Run `make docs`."


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(cli, command):
    options = set(re.findall(r"(?<![\w-])--[a-z-]+", cli(command, "--help").out)) - {"--help"}
    manual = _read(ROOT / "docs/commands.md")
    assert f"`{command}" in manual
    assert [option for option in options if not re.search(f"{option}(?![a-z-])", manual)] == []


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", _read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", _read(page)):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in _anchors(target), (page.name, name, anchor)


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in _read(PAGES[0])] == []


def test_every_example_is_listed():
    listed = _read(ROOT / "docs/examples.md")
    assert [file.name for file in EXAMPLES.glob("*.*") if f"`{file.name}`" not in listed] == []
