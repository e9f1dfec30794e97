"""Counts work instead of reading a clock, so that a busy machine gives the same schedule as an idle one."""

from dataclasses import dataclass

# A step is one pass of a plain Python loop; this puts steps on the scale of the solver's deterministic seconds.
_STEPS_PER_SECOND = 8_000_000


@dataclass
class Budget:
    seconds: float
    parent: "Budget | None" = None
    spent: float = 0.0

    @property
    def left(self) -> float:
        return max(0.0, self.seconds - self.spent)

    def spend(self, seconds: float) -> None:
        self.spent += seconds
        if self.parent:
            self.parent.spend(seconds)

    def spend_steps(self, steps: int) -> None:
        self.spend(steps / _STEPS_PER_SECOND)

    def share(self, fraction: float, at_most: float = float("inf")) -> "Budget":
        """A part of what is left. What it does not spend stays here."""
        return Budget(min(self.left * fraction, at_most), self)
