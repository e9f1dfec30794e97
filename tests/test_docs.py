"""The manual is current: its commands run, its links lead somewhere, and it covers every option."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trainbudget_batch as tb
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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", _read(page))], ids=lambda page: page.name
)
def test_every_command_runs(page):
    shutil.copytree(EXAMPLES, "scenarios")
    identity = {f"GIT_{who}_{what}": "docs" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    environment = os.environ | identity | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, block in BLOCK.findall(_read(page)):
        if language == "yaml" and (named := re.match(r"# (\S+\.ya?ml)\n", block)):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language in ("sh", "python"):
            command = ["bash", "-ec", _script(block)] if language == "sh" else [sys.executable, "-c", block]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"


def test_the_readme_shows_what_its_first_file_prints(write):
    blocks = BLOCK.findall(_read(ROOT / "README.md"))
    plan, shown = (next(block for language, block in blocks if language == wanted) for wanted in ("yaml", "text"))
    assert shown.strip() in str(tb.run(write("plan.yaml", plan)))


def test_the_field_reference_is_current():
    assert _read(ROOT / "docs/fields.md") == field_reference(), "Run `make docs`."


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(cli, command):
    options = set(re.findall(r"(?<![\w-])--[a-z-]+", cli(command, "--help").out)) - {"--help"}
    manual = _read(ROOT / "docs/commands.md")
    assert f"`{command}" in manual
    assert [option for option in options if not re.search(f"{option}(?![a-z-])", manual)] == []


def test_every_link_leads_to_a_file():
    links = [page.parent / target for page in PAGES for target in re.findall(r"\]\((?!https?:)([^)#]+)", _read(page))]
    assert [link for link in links if not link.exists()] == []
    assert set(PAGES[1:]) <= {link.resolve() for link in links}
