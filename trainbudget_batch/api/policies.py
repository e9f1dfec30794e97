"""Gathers the limits of a call's policy files."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from trainbudget_batch.api.files import PathLike
from trainbudget_batch.compare.policy import Limit, read_policy
from trainbudget_batch.problems import combine, problem
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.git import Commit
from trainbudget_batch.results.batch import Results


class Policies:
    def __init__(self, paths: Sequence[PathLike], commit: Commit | None = None) -> None:
        """With a commit, each policy is read as it was there, so that a change cannot loosen its own limits."""
        self.limits: list[Limit] = []
        self.confidences: list[float | None] = []
        self.notes: list[str] = []
        self.warnings: list[pl.DataFrame] = []
        """Each with its `file`."""
        for path in dict.fromkeys(map(Path, paths)):
            here = Source.at(path)
            limits, confidence = read_policy(self._at_commit(here, path, commit) if commit else here)
            if not limits:
                self._warn(here, f"The policy {here.name} sets no limit, so it checks nothing. Add one.")
            self.limits += limits
            self.confidences.append(confidence)

    def add_remarks(self, results: Results, limits: Sequence[Limit]) -> None:
        """For a command that has no earlier file to hold an increase against."""
        if any(limit.is_on_increase for limit in limits):
            results.notes += ["Limits on an increase need an earlier file, so only `trainbudget diff` checks them."]
            if all(limit.is_on_increase for limit in limits):
                self.warnings += [problem("warning", "No limit was checked: all are on an increase.", count=0)]
        if any(limit.confidence for limit in limits) and results.plan and not results.risks.uncertainty:
            results.notes += ["Nothing in this plan is uncertain, so the confidence changes no limit. Give it risks."]
        results.problems = combine([results.problems, *self.warnings])

    def _at_commit(self, here: Source, path: Path, commit: Commit) -> Source:
        if commit.inside(path) is None:
            self.notes.append(f"{here.name} lies outside the repository, so it counts as it is now.")
            return here
        before = commit.read(path)
        if before is None:
            self._warn(here, f"This policy is new since {commit.ref}, so the change sets its own limits. Review them.")
        elif not path.is_file() or before.read().split() != here.read().split():
            fate = "changed" if path.is_file() else "deleted"
            self.notes.append(f"{here.name} was {fate}. The limits at {commit.ref} count until that is merged.")
        return before or here

    def _warn(self, policy: Source, message: str) -> None:
        self.warnings.append(problem("warning", message, count=0).with_columns(file=pl.lit(policy.name)))
