"""A pool's working time, which stands still while the whole pool is stopped. In it, a run's length is constant."""

from trainbudget_batch.schedule.pool import Pool

from .ticks import NOISE, to_ticks


class Calendar:
    def __init__(self, pool: Pool) -> None:
        self.pauses = [(to_ticks(start), to_ticks(end)) for start, end in pool.pauses]

    def working(self, time: int) -> int:
        """The working time that has passed at a real time."""
        return time - sum(min(time, end) - start for start, end in self.pauses if start < time) if self.pauses else time

    def start_at(self, working: int) -> int:
        """The real time of a start. One that meets a pause comes after it."""
        for start, end in self.pauses:
            working += end - start if working >= start else 0
        return working

    def end_of(self, start: int, duration: int) -> int:
        """The real time at which work from `start` ends. An end that meets a pause comes before it."""
        time = self.working(start) + duration
        for first, end in self.pauses:
            time += end - first if time > first + NOISE else 0
        return max(time, start)
