"""The keywords that run, allocate and diff share, and the one way in which they read and place a source."""

import datetime
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.api.chaining import Calculated, as_loadable
from trainbudget_batch.api.files import Names, PathLike, paths_among, split_names
from trainbudget_batch.api.policies import Policies
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.compare.policy import LimitValues, limits_from_options, read_confidence
from trainbudget_batch.errors import InputError
from trainbudget_batch.read.fields.moments import read_moment
from trainbudget_batch.read.files import Loadable
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.git import Commit
from trainbudget_batch.read.files.result_json import is_result_json
from trainbudget_batch.resolve.scenario_file import ReadOptions, ScenarioFile
from trainbudget_batch.resolve.stages import read_scenario_files
from trainbudget_batch.results.batch import Results

if TYPE_CHECKING:
    from trainbudget_batch.compare.violations import Violation

AnySource = Loadable | Calculated
Tables = PathLike | pl.DataFrame | Sequence[PathLike | pl.DataFrame] | None


class Shared(TypedDict, total=False):
    """Each is the command's option of that name."""

    set: Mapping[str, object] | None
    column: Mapping[str, str] | None
    sheet: str | None
    kind: str | None
    compare_by: str | None
    time_limit: float
    from_: PathLike | Calculated | None
    as_of: str | float | datetime.date | None
    enforce_quotas: bool
    usage: Tables
    actuals: Tables
    strict: bool
    max: LimitValues | None
    max_total: LimitValues | None
    require: Names
    confidence: float | str | None
    policy: PathLike | Sequence[PathLike] | None


_OF_TODAY = ("as_of", "approved")
_OF_THE_GATE = ("strict", "require", "policy", "confidence", "max", "max_total", "max_increase", "max_total_increase")


class Request:
    def __init__(self, keywords: Mapping[str, Any], commit: Commit | None = None, **reading: Any) -> None:
        """`reading` has those of the ReadOptions that are the command's own. Policies count as at the `commit`."""
        self.given = given = {name: each for name, each in keywords.items() if each is not None and each is not False}
        policies, usage, actuals = (_listed(given.get(name)) for name in ("policy", "usage", "actuals"))
        self.policies, self.strict = Policies(policies, commit), bool(given.get("strict"))
        confidence = read_confidence(given["confidence"], "--confidence") if "confidence" in given else None
        own = limits_from_options(split_names(given.get("require", ())), given)
        self.limits = [limit.at_confidence(confidence, *self.policies.confidences) for limit in own]
        self.limits += [limit.at_confidence(confidence) for limit in self.policies.limits]
        self._asks_how_sure = bool(confidence or any(self.policies.confidences))
        self.paths = paths_among(given.get("from_"), *usage, *actuals, *policies)
        self._placing: dict[str, Any] = {
            name: given[name] for name in ("time_limit", "enforce_quotas") if name in given
        }
        if "from_" in given:
            from trainbudget_batch.schedule.snapshot import read_snapshot

            self._placing["approved"] = read_snapshot(as_file(given["from_"], "from_"))
        if "as_of" in given:
            self._placing["as_of"] = read_moment(str(given["as_of"]), "--as-of")
        exports = None
        if usage:
            from trainbudget_batch.read.usage.exports import read_exports

            exports = read_exports([as_file(each, "usage") for each in usage])
        implies_plan = bool(usage or actuals or self._placing.keys() - {"time_limit"} or reading.get("allocates"))
        named: dict[str, Any] = {name: given.get(name) for name in ("sheet", "kind", "compare_by")} | reading
        named["actuals"] = [_as_actuals(each) for each in actuals]
        self.reading = ReadOptions(
            given.get("set", {}), given.get("column", {}), exports=exports, implies_plan=implies_plan, **named
        )

    def results(
        self, sides: Sequence[tuple[AnySource, ReadOptions]], selection: Selection | None = None, **placing: Any
    ) -> list[Results]:
        """An earlier result keeps its as-of day and the like, unless this call gives its own."""
        # A run's JSON is parsed once, for its placing and for its reader, which changes what was parsed.
        sides = [(json_of_run(source) or source, reading) for source, reading in sides]
        placings = [
            _placing_of(source, is_later=bool(reading.exports or reading.actuals))
            | {name: each for name, each in self._placing.items() if not (reading.is_as_stored and name in _OF_TODAY)}
            | placing
            for source, reading in sides
        ]
        loadable = [
            (as_loadable(source), replace(reading, as_of=own.get("as_of")))
            for (source, reading), own in zip(sides, placings, strict=True)
        ]
        found = [self._placed(*each, selection) for each in zip(read_scenario_files(loadable), placings, strict=True)]
        for results in found if self._asks_how_sure else ():
            results.risks.ask_for()
        return found

    def violations(self, results: Results) -> list["Violation"]:
        if not self.limits:
            return []
        from trainbudget_batch.compare.gate import check_limits

        return check_limits(results, self.limits)

    def _placed(self, file: ScenarioFile, placing: dict[str, Any], selection: Selection | None) -> Results:
        if file.kind != "plan" and file.options.implies_plan:
            fix = "If all of them are to run, use --kind plan."
            raise InputError(f"{file.name}: The file says kind: alternatives, which are never summed. {fix}")
        if not (
            file.kind == "plan" or self._placing or any(file.own_tables[each].height for each in ("pools", "outages"))
        ):
            return Results(file, selection)
        from trainbudget_batch.results.plan import PlanResults

        return PlanResults(file, selection, placing)

    def leaves_as_it_is(self, source: AnySource) -> Results | None:
        """The results of an earlier call, if no keyword would change them."""
        known = source._results if isinstance(source, Calculated) else None
        return known if known and not known.selection and not self.given.keys() - _OF_THE_GATE else None


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike | pl.DataFrame) else list(given or ())


def as_file(given: PathLike | Source | pl.DataFrame | Calculated, name: str) -> Source:
    if isinstance(given, Calculated):
        return Source(name, given.to_json().encode())
    if not isinstance(given, pl.DataFrame):
        return given if isinstance(given, Source) else Source.at(given)
    plain = given.drop(column.name for column in given if column.dtype.is_nested())
    return Source(name, plain.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S", float_scientific=False).encode())


def _as_actuals(given: PathLike | pl.DataFrame) -> Source:
    """Parquet keeps a frame's types, and a bill's nested tags."""
    if not isinstance(given, pl.DataFrame):
        return as_file(given, "actuals")
    given.write_parquet(content := io.BytesIO())
    return Source("actuals", content.getvalue())


def json_of_run(source: AnySource) -> Source | None:
    """The file, if the source is the JSON that an earlier run wrote."""
    file = Source.at(source) if isinstance(source, str | os.PathLike) else source
    return replace(file) if isinstance(file, Source) and is_result_json(file) else None


def _placing_of(source: AnySource, is_later: bool) -> dict[str, Any]:
    """A run's JSON is placed as that run was, but with new usage or actuals it `is_later` than its as-of day."""
    if isinstance(source, Calculated) and (plan := source._results.plan):
        return vars(plan.setting.options) | {"finds_fixes": True}
    if not (isinstance(source, Source) and is_result_json(source)) or source.size > limits.FILE_BYTES:
        return {}
    try:
        if "optimal" not in (parts := source.parsed_json) or "file_version" not in parts:
            return {}
        day = parts.get("as_of_day_given", parts.get("as_of_day"))
        as_of = None if is_later or day is None else repr(float(day))
    except (ValueError, TypeError, AttributeError, RecursionError):
        # The file's reader says what is wrong with it.
        return {}
    from trainbudget_batch.schedule.snapshot import parse_snapshot

    approved = parse_snapshot(source) if "moves" in parts else None
    return {"approved": approved, "as_of": as_of, "enforce_quotas": "enforce_quotas" in parts}
