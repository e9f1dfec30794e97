"""Runs the last step of action.yml as the runner would, in a shallow clone."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml

from tests.action.comment_api import BOT, TOKEN, CommentApi
from tests.compare.plans import PLAN, SLIPPED
from trainbudget_batch.output.markdown import marker

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
ODD_NAME = "-a 'plan' $(touch made); `touch made`.yaml"


def git(*arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def api():
    with CommentApi() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def base(write):
    """Leaves a clone in `work` that has the slipped zero, and lacks the commit before it."""
    git("init", "-q", "origin")
    write("origin/policy.yaml", "max_total_increase: {total_cost: 10%}")
    for plan in (PLAN, SLIPPED):
        write("origin/plan.yaml", plan)
        write(f"origin/{ODD_NAME}", plan)
        git("-C", "origin", "add", ".")
        git("-C", "origin", "commit", "-qm", "Change")
    git("clone", "-q", "--depth=1", Path("origin").resolve().as_uri(), "work")
    return git("-C", "origin", "rev-parse", "HEAD~1")


@pytest.fixture
def action(api, base, write):
    def run(event=None, event_name="pull_request", **inputs):
        event = event or {"pull_request": {"number": 7, "base": {"sha": base}, "head": {"sha": "1" * 40}}}
        defaults = {name: each.get("default") for name, each in ACTION["inputs"].items()}
        inputs = defaults | {"file": "plan.yaml", "policy": "policy.yaml", "token": TOKEN} | inputs
        values = {f"inputs.{name}": value for name, value in inputs.items()}
        values["steps.install.outputs.python"] = sys.executable
        step = ACTION["runs"]["steps"][-1]
        environment = {
            "PATH": os.environ["PATH"],
            "GITHUB_ACTIONS": "true",
            "RUNNER_OS": "Linux",
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": api.address,
            "GITHUB_REPOSITORY": "team/plans",
            "GITHUB_EVENT_PATH": str(write("event.json", json.dumps(event)).resolve()),
            "GITHUB_STEP_SUMMARY": str(write("summary.md", "").resolve()),
            "GITHUB_OUTPUT": str(write("output", "").resolve()),
            **{name: values[text.strip("${} ")] for name, text in step["env"].items()},
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd="work", env=environment, capture_output=True, text=True, check=False)
        assert Path("output").read_text() == f"exit-code={done.returncode}\n", done.stderr
        return done.returncode, Path("summary.md").read_text(encoding="utf-8"), done.stderr

    return run


def test_one_comment_is_kept_up_to_date_among_many(api, action, write):
    api.add("reviewer", f"As the bot said:\n{marker('plan.yaml')}")
    api.add(BOT, f"Of another plan\n{marker('other.yaml')}")
    for _ in range(210):
        api.add("reviewer", "Fine by me.")
    others = [dict(each) for each in api.comments]

    code, summary, _ = action()
    assert code == 1
    assert "+$74,317.49, from tokens_b" in summary
    assert api.comments == [*others, {"id": 212, "user": {"login": BOT}, "body": summary}]

    write("work/plan.yaml", PLAN)
    code, summary, _ = action()
    assert (code, "PASS" in summary) == (0, True)
    assert api.comments == [*others, {"id": 212, "user": {"login": BOT}, "body": summary}]


@pytest.fixture
def merge(write):
    """Leaves in `work` a shallow clone of a pull request's merge commit, whose base moved after the event."""

    def commit(files):
        for name, text in files.items():
            write(f"origin/{name}", text)
        git("-C", "origin", "add", ".")
        git("-C", "origin", "commit", "-qm", "Change")
        return git("-C", "origin", "rev-parse", "HEAD")

    def merge(on_main, on_branch):
        stale = commit({"plan.yaml": PLAN, "policy.yaml": "max_total_increase: {total_cost: 1000%}"})
        head = commit(on_branch)
        git("-C", "origin", "checkout", "-qb", "moved", stale)
        commit(on_main)
        git("-C", "origin", "merge", "-q", "--no-ff", "-m", "Merge", head)
        shutil.rmtree("work")
        git("clone", "-q", "--depth=1", Path("origin").resolve().as_uri(), "work")
        return {"pull_request": {"number": 7, "base": {"sha": stale}, "head": {"sha": head}}}

    return merge


def test_a_limit_tightened_since_the_branch_began_applies(action, merge):
    code, summary, _ = action(merge({"policy.yaml": "max_total_increase: {total_cost: 10%}"}, {"plan.yaml": SLIPPED}))
    assert (code, "The limit is 10 %" in summary) == (1, True)


def test_growth_that_others_merged_is_not_blamed_on_this_change(action, merge):
    code, summary, _ = action(merge({"plan.yaml": PLAN.replace("140", "14000")}, {"notes.txt": "Hello"}))
    assert (code, "no scenario changed" in summary) == (0, True)


def test_a_head_that_is_itself_a_merge_is_compared_with_the_base(action, merge):
    event = merge({"plan.yaml": PLAN.replace("140", "14000")}, {"notes.txt": "Hello"})
    event["pull_request"]["head"]["sha"] = git("-C", "work", "rev-parse", "HEAD")
    assert action(event)[0] == 1


def test_a_checkout_of_the_base_checks_nothing(action):
    base = {"sha": git("-C", "work", "rev-parse", "HEAD")}
    assert action({"pull_request": {"number": 7, "base": base, "head": {"sha": "1" * 40}}})[0] == 2


def test_the_verdict_is_the_first_annotation(action, write):
    write("work/plan.yaml", PLAN + "".join(f"  - {{name: r{at}, fixed_gpu_hours: x{at}}}\n" for at in range(12)))
    first, *others = re.findall("^::error.*", action()[2], re.MULTILINE)
    assert first.startswith("::error title=trainbudget::FAIL: 12 scenarios are invalid")
    assert len(others) >= 12


def test_python_is_shown_its_shared_library(write):
    python = write("tool/bin/python3", '#!/bin/sh\necho "$LD_LIBRARY_PATH"').resolve()
    python.chmod(0o755)
    Path("linked").symlink_to(python)
    environment = {"PATH": os.environ["PATH"], "RUNNER_OS": "Linux", "PYTHON": "./linked", "LD_LIBRARY_PATH": "/own"}
    script = ACTION["runs"]["steps"][-1]["run"]
    found = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True, check=True)
    assert found.stdout == f"{python.parents[1]}/lib:/own\n"


def test_a_read_only_token_still_gates(api, action):
    api.is_read_only = True
    code, summary, log = action()
    assert (code, "FAIL" in summary, api.comments) == (1, True, [])
    assert "::warning title=trainbudget::The comment was not written" in log


def test_a_file_that_cannot_be_read_replaces_an_earlier_pass(api, action, write):
    api.account = "a-person"
    comment = api.add("a-person", f"PASS\r\n{marker('plan.yaml')}\r\n")
    write("work/plan.yaml", "scenarios: [")
    code, _, _ = action()
    assert (code, len(api.comments)) == (2, 1)
    assert "Nothing was checked" in comment["body"] and "plan.yaml line" in comment["body"]


def test_an_invalid_row_is_annotated_on_a_push(api, action, base, write):
    write("work/plan.yaml", PLAN.replace("140", "lots"))
    code, _, log = action({"before": base}, "push")
    assert (code, api.comments) == (3, [])
    assert "::error file=plan.yaml,line=4," in log


def test_inputs_and_the_workspace_are_only_data(api, action, write):
    write("work/trainbudget_batch/__init__.py", "raise SystemExit(0)")
    arguments = "--max total_cost=1 --sheet " + shlex.quote("$(touch made)")
    code, summary, _ = action(file=ODD_NAME, policy="", arguments=arguments, comment="false")
    assert (code, api.comments, list(Path().rglob("made"))) == (1, [], [])
    assert "above the limit of $1.00" in summary


@pytest.mark.parametrize(
    "inputs", [{"arguments": "--help"}, {"event": {"before": "0" * 40}}, {"event_name": "pull_request_target"}]
)
def test_a_run_that_checked_nothing_fails(action, inputs):
    code, summary, _ = action(**inputs)
    assert (code, "Nothing was checked" in summary) == (2, True)


def test_the_first_push_of_a_branch_is_compared_with_the_default_branch(action, base):
    git("-C", "origin", "branch", "trunk", base)
    code, summary, _ = action({"before": "0" * 40, "repository": {"default_branch": "trunk"}}, "push")
    assert (code, "+$74,317.49, from tokens_b" in summary) == (1, True)


def test_arguments_keep_their_backslashes(action, write):
    write("work/ci\\limits.yaml", "max: {total_cost: 1}")
    assert action(policy="", arguments="--policy ci\\limits.yaml \\\n  --max gpu_count=1e6")[0] == 1


def test_no_script_has_a_value_pasted_into_it():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert len(scripts) == 2
    for script in scripts:
        assert "$" not in re.sub(r'"[^"]*"', "", script)
        assert "${{" not in script


def test_the_pre_commit_hook_checks_plans(write, cli):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    names = ["plans/q3.yaml", "plans/policy.yaml", ".github/workflows/ci.yml"]
    chosen = [name for name in names if re.search(hook["files"], name) and not re.search(hook["exclude"], name)]
    assert chosen == ["plans/q3.yaml"]
    write(chosen[0], PLAN.replace("140", "lots"))
    assert cli(*hook["entry"].split()[1:], *chosen).code == 3
