"""The arguments that say how a plan is placed, which run, allocate and diff share."""

import datetime
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trainbudget_batch.api.files import PathLike, paths_among
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.errors import InputError
from trainbudget_batch.read.fields.moments import read_moment
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.resolve.scenario_file import ReadOptions, ScenarioFile
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.setting import PlanOptions
from trainbudget_batch.schedule.snapshot import read_snapshot

Paths = PathLike | Sequence[PathLike] | None


class PlanArguments:
    def __init__(
        self,
        time_limit: float,
        from_: PathLike | None,
        as_of: str | float | datetime.date | None,
        enforce_quotas: bool,
        usage: Paths,
    ) -> None:
        self._usage = [usage] if isinstance(usage, str | os.PathLike) else list(usage or ())
        self.paths = paths_among(from_, *self._usage)
        approved = None if from_ is None else read_snapshot(Path(from_))
        today = None if as_of is None else read_moment(str(as_of), "--as-of")
        self.options = PlanOptions(time_limit, approved, today, enforce_quotas)
        self._needs_plan = bool(self.paths or today or enforce_quotas)

    def added_to(self, options: ReadOptions) -> ReadOptions:
        exports = None
        if self._usage:
            from trainbudget_batch.read.usage.exports import read_exports

            exports = read_exports(list(map(Source.at, self._usage)))
        return replace(
            options, exports=exports, as_of=self.options.as_of, implies_plan=self._needs_plan or options.allocates
        )

    def results(self, file: ScenarioFile, selection: Selection | None = None, finds_fixes: bool = True) -> Results:
        if file.kind != "plan" and file.options.implies_plan:
            raise InputError(
                f"{file.name}: The file says kind: alternatives, which are never summed. "
                "If all of them are to run, use --kind plan."
            )
        options = replace(self.options, finds_fixes=finds_fixes, takes_sole_option=file.options.allocates)
        return Results(file, selection, options)
