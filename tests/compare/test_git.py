from pathlib import Path

import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.compare.plans import PILOT, PLAN, SLIPPED, drivers, failures, statuses

pytestmark = pytest.mark.slow

TIGHT, LOOSE = "max: {total_cost: 10000}\n", "max: {total_cost: 1000000}\n"


@pytest.fixture
def commit(git, write):
    git("init", "-q", "-b", "main")

    def commit(files):
        for name, content in files.items():
            write(name, content)
        git("add", ".")
        git("commit", "-qm", "Change")

    return commit


@pytest.fixture
def against(cli):
    return lambda file, *options, ref="HEAD": cli("diff", file, "--against", ref, "--json", *options)


def test_a_workbook_is_read_without_touching_the_work_tree(commit, git, write, against):
    tb.run(write("plan.yaml", PLAN)).write("plan.xlsx")
    commit({})
    tb.run(write("plan.yaml", SLIPPED)).write("plan.xlsx")
    status, content = git("status", "--porcelain"), Path("plan.xlsx").read_bytes()
    assert drivers(against("plan.xlsx")) == approx({"tokens_b": 9 * PILOT})
    assert (git("status", "--porcelain"), Path("plan.xlsx").read_bytes()) == (status, content)


@pytest.mark.parametrize("as_hook", [False, True])
@pytest.mark.parametrize(
    ("folder", "path"), [(".", "a b/plän.yaml"), ("a b", "plän.yaml"), ("other", "../a b/plän.yaml")]
)
def test_a_subfolder(commit, write, against, monkeypatch, folder, path, as_hook):
    commit({"a b/plän.yaml": PLAN, "other/x": ""})
    write("a b/plän.yaml", SLIPPED)
    if as_hook:
        monkeypatch.setenv("GIT_DIR", str(Path(".git").resolve()))
    monkeypatch.chdir(folder)
    assert statuses(against(path)) == [("changed", "pilot")]


def test_a_new_file_is_all_added_and_still_gated(commit, write, against):
    commit({"README": ""})
    outcome = against(write("plans/plan.yaml", PLAN), "--max-total-increase", "total_cost=10%")
    assert (outcome.code, statuses(outcome)) == (1, [("added", "pilot"), ("added", "probe")])


def test_a_shallow_clone_gets_a_hint_that_works(commit, git, against, monkeypatch):
    commit({"plan.yaml": PLAN})
    git("checkout", "-qb", "change")
    commit({"plan.yaml": SLIPPED})
    git("clone", "-q", "--depth=1", Path.cwd().as_uri(), "clone")
    monkeypatch.chdir("clone")
    outcome = against("plan.yaml", ref="origin/main")
    assert outcome.code == 2
    assert "shallow" in outcome.err
    git(*outcome.err.split("`")[1].split()[1:])
    assert statuses(against("plan.yaml", ref="origin/main")) == [("changed", "pilot")]


def test_an_edited_policy_counts_as_it_was(commit, write, against):
    commit({"plan.yaml": PLAN, "policy.yaml": TIGHT})
    outcome = against(write("plan.yaml", SLIPPED), "--policy", write("policy.yaml", LOOSE).resolve())
    assert failures(outcome) == [("max", "pilot", approx(10 * PILOT))]
    assert "was changed" in outcome.json["notes"][0]


def test_a_policy_named_in_another_case_counts_as_it_was(commit, write, against):
    commit({"plan.yaml": PLAN, "policy.yaml": TIGHT})
    # Two names for one file, as on a disk that ignores case.
    Path("Policy.yaml").hardlink_to(write("policy.yaml", LOOSE))
    outcome = against(write("plan.yaml", SLIPPED), "--policy", "Policy.yaml")
    assert failures(outcome) == [("max", "pilot", approx(10 * PILOT))]


def test_a_deleted_policy_counts_as_it_was(commit, write, against):
    commit({"plan.yaml": PLAN, "ci/policy.yaml": TIGHT})
    Path("ci/policy.yaml").unlink()
    Path("ci").rmdir()
    outcome = against(write("plan.yaml", SLIPPED), "--policy", "ci/policy.yaml")
    assert outcome.code == 1
    assert "was deleted" in outcome.json["notes"][0]


def test_a_policy_swapped_for_a_link_counts_as_it_was(commit, write, against):
    commit({"plan.yaml": PLAN, "policy.yaml": TIGHT})
    Path("policy.yaml").unlink()
    Path("policy.yaml").symlink_to(write("loose.yaml", LOOSE))
    assert against(write("plan.yaml", SLIPPED), "--policy", "policy.yaml").code == 1


def test_a_new_policy_is_used_with_a_warning(commit, write, against):
    commit({"plan.yaml": PLAN})
    outcome = against(write("plan.yaml", SLIPPED), "--policy", write("policy.yaml", TIGHT))
    assert outcome.code == 1
    assert [(each["severity"], each["file"]) for each in outcome.json["problems"]] == [("warning", "policy.yaml")]


def test_a_policy_in_a_submodule_is_not_taken_for_a_new_one(commit, git, write, against):
    commit({"plan.yaml": PLAN})
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},rules")
    git("commit", "-qm", "Add a submodule")
    assert against("plan.yaml", "--policy", write("rules/policy.yaml", LOOSE)).code == 2


@pytest.mark.parametrize(
    "arguments", [["plan.yaml", "--policy", "nowhere.yaml"], ["nowhere.yaml"], ["plan.yaml", "plan.yaml"]]
)
def test_a_wrong_call_never_passes(commit, cli, arguments):
    commit({"plan.yaml": PLAN})
    assert cli("diff", *arguments, "--against", "HEAD").code == 2


def test_outside_a_repository(git, write, against, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    outcome = against(write("plan.yaml", PLAN))
    assert outcome.code == 2
    assert "Name two files" in outcome.err
