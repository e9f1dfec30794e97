"""Runs that are late or do not fit. They are valid and so not listed as problems, but every output leads with them."""

from dataclasses import dataclass

from trainbudget_batch.model.display import counted, listed
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY
from trainbudget_batch.model.work.progress import MEETS_DEADLINE

NAMED = 3
SETBACKS: dict[Field, tuple[str, str]] = {
    MEETS_DEADLINE: ("misses its deadline", "miss their deadlines"),
    FITS_IN_MEMORY: ("does not fit in memory", "do not fit in memory"),
}
"""Each flag, with what its being false means for one scenario and for several."""


@dataclass(frozen=True)
class Some:
    """The scenarios of which something holds."""

    first_names: list[str]
    count: int

    def __str__(self) -> str:
        names, more = [f"“{name[:120]}”" for name in self.first_names], self.count - len(self.first_names)
        return listed([*names, f"{more:,} more"] if more else names)


def setback_sentence(flag: Field, some: Some, adverb: str = "", noun: str = "scenario") -> str:
    verb = f"{adverb} {SETBACKS[flag][some.count > 1]}".strip()
    return f"{some} {verb}." if some.count == 1 else f"{counted(some.count, noun)} {verb}: {some}."
