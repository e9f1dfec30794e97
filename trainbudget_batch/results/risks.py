"""Decides whether a plan has anything uncertain. Only then is the package risk imported."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from trainbudget_batch import limits, problems
from trainbudget_batch.errors import InputError
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.speed.intervals import GPU_HOURS_LOW, INTERVALS, PERCENTILES
from trainbudget_batch.model.speed.unknown import HAS_UNKNOWN_SPEED
from trainbudget_batch.model.work.progress import AS_PLANNED, REMAINING_GPU_HOURS
from trainbudget_batch.read.fields.ranges import ranged_fields
from trainbudget_batch.resolve.scenario_file import ScenarioFile

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option
    from trainbudget_batch.risk.outcomes import Uncertainty
    from trainbudget_batch.risk.summary import Outcome


class Risks:
    def __init__(self, file: ScenarioFile, options: Sequence["Option"]) -> None:
        """Typed risks are checked at once. Nothing is drawn until an output or a limit needs it."""
        self._file, self._options = file, options
        self._are_typed = bool(file.own_tables["risks"].height or ranged_fields(file.scenarios.labels, INPUTS))
        self.is_wanted = self._are_typed
        """The file or a limit asks for draws, so a large plan gets them too."""
        self.problems = problems.combine([])
        if self._are_typed and not options:
            message = "Only a plan's risks are drawn. Write kind: plan in the file, or use --kind plan."
            self.problems = problems.problem("warning", message, count=0)
        elif self._are_typed and self.uncertainty:
            self.problems = self.uncertainty.problems

    def ask_for(self) -> None:
        if not self.is_wanted:
            self.is_wanted = True
            vars(self).pop("uncertainty", None)

    @cached_property
    def _is_certain(self) -> bool:
        checked = self._file.scenarios
        return not (self._are_typed or checked.grid.count(checked.program, HAS_UNKNOWN_SPEED & ~checked.invalid))

    @cached_property
    def uncertainty(self) -> "Uncertainty | None":
        """None if nothing is uncertain, or if the plan is large and nobody asked."""
        size = self._file.scenarios.grid.size
        if not (self._options and self._file.scenarios.valid_count):
            return None
        if (size > limits.ALWAYS_DRAWN_SCENARIOS and not self.is_wanted) or self._is_certain:
            return None
        plan = self._options[0].plan
        if max(size, plan.ledger.lines["lanes"].sum()) <= limits.DRAWN_SCENARIOS:
            from trainbudget_batch.risk.outcomes import Uncertainty

            return Uncertainty(plan, self._options)
        if self.is_wanted:
            raise InputError(
                f"{self._file.name}: That is over the limit of {limits.DRAWN_SCENARIOS:,} scenarios or runs in a plan "
                "whose risks are drawn. Merge similar lines, or leave the risks and --confidence out."
            )
        return None

    def of(self, option: "Option") -> "Outcome | None":
        """None too while a risk has an error, since figures without that risk would seem surer than they are."""
        found, has_error = self.uncertainty, problems.count(self.problems, "error")
        return found.outcomes[option.name] if found and found.risks and not has_error else None

    def totals_at(self, field: Field, percent: float) -> dict[str, float | None]:
        """A total of each option that has draws, at a confidence. Cost and hours are then at completion."""
        self.ask_for()
        name = AS_PLANNED.get(field, field).name
        outcomes = {each.name: outcome for each in self._options if (outcome := self.of(each))}
        if self.uncertainty and any(name not in each.totals for each in outcomes.values()):
            outcomes = self.uncertainty.drawn_with([field])
        found = {}
        for option, outcome in outcomes.items():
            own = outcome.option.sums.get(field.name)
            planned = own if field is REMAINING_GPU_HOURS else outcome.totals.get(name, own)
            found[option] = outcome.percentile(name, planned, percent)
        return found

    def with_ends(self, option: "Option", sums: dict[str, Any], *part: object) -> dict[str, Any]:
        """With the 10th and 90th percentiles of cost and hours, if the plan has forecast speeds.

        `sums` are the option's own, or those of the `part` of it that has a value in a column of the lines.
        """
        if not self._file.scenarios.program.applies(GPU_HOURS_LOW):
            return sums
        outcome, ends = self.of(option), {}
        for field, total in zip((TOTAL_COST, TOTAL_GPU_HOURS), option.ledger.headline, strict=True):
            key, certain = (field.name, *part) if part else field.name, sums[total] if self._is_certain else None
            for end in INTERVALS[field]:
                ends[end.name] = outcome.percentile(key, sums[total], PERCENTILES[end]) if outcome else certain
        return sums | ends
