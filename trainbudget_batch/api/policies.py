"""Gathers the limits of a call's policy files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.api.files import PathLike
from trainbudget_batch.compare.policy import Limit, read_policy
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.git import Commit
from trainbudget_batch.resolve.scenario_file import ScenarioFile

PolicyPaths = PathLike | Sequence[PathLike] | None


class Policies:
    def __init__(self, paths: PolicyPaths, commit: Commit | None = None) -> None:
        """With a commit, each policy is read as it was there, so that a change cannot loosen its own limits."""
        listed = [] if paths is None else [paths] if isinstance(paths, str | os.PathLike) else paths
        self.paths = list(dict.fromkeys(map(Path, listed)))
        self.limits: list[Limit] = []
        self.notes: list[str] = []
        self.warnings: list[pl.DataFrame] = []
        """Each with its `file`."""
        for path in self.paths:
            here = Source.at(path)
            limits = read_policy(self._at_commit(here, path, commit) if commit else here)
            if not limits:
                self._warn(here, f"The policy {here.name} sets no limit, so it checks nothing. Add one.")
            self.limits += limits

    def noted_in(self, file: ScenarioFile, limits: Sequence[Limit]) -> ScenarioFile:
        """With the policies' warnings, for a command that has no earlier file to hold an increase against."""
        warnings, notes = list(self.warnings), file.notes
        if any(limit.is_on_increase for limit in limits):
            notes += (
                "The policy's limits on an increase need an earlier file, so only `trainbudget diff` checks them.",
            )
            if all(limit.is_on_increase for limit in limits):
                warnings.append(problems.problem("warning", "No limit was checked: all are on an increase.", count=0))
        return replace(file, notes=notes, problems=problems.combine([file.problems, *warnings]))

    def _at_commit(self, here: Source, path: Path, commit: Commit) -> Source:
        if commit.inside(path) is None:
            self.notes.append(f"{here.name} lies outside the repository, so it counts as it is now.")
            return here
        before = commit.read(path)
        if before is None:
            self._warn(
                here, f"This policy is new since {commit.ref}, so the change sets its own limits. Review them too."
            )
        elif not path.is_file() or before.read().split() != here.read().split():
            fate = "changed" if path.is_file() else "deleted"
            self.notes.append(f"{here.name} was {fate}. The limits at {commit.ref} count until that is merged.")
        return before or here

    def _warn(self, policy: Source, message: str) -> None:
        self.warnings.append(problems.problem("warning", message, count=0).with_columns(file=pl.lit(policy.name)))
