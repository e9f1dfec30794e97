import subprocess

import pytest


@pytest.fixture
def diff(write, cli):
    """Writes two YAML files and compares them, as JSON unless a format is named."""

    def diff(old, new, *options):
        format = () if "--format" in options else ("--json",)
        return cli("diff", write("old.yaml", old), write("new.yaml", new), *format, *options)

    return diff


@pytest.fixture
def git(monkeypatch):
    """Runs git with none of the user's settings."""
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "no-such-file")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    return git
