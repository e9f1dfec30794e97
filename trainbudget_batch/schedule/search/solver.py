"""The questions put to CP-SAT. Importing this loads OR-Tools, so callers import it only when they must."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from threading import Thread
from typing import NamedTuple

from ortools.sat.python import cp_model

from .budget import Budget
from .draft import Booking, Draft, replay
from .model import Model, Rounding
from .problem import Problem

_POLL_SECONDS = 0.05
# The solver's own count leaves out building and loading the model.
_SECONDS_PER_CALL = 0.002
_SECONDS_PER_RUN = 0.0002
# Its deterministic time runs slow on scheduling constraints, at worst a hundredfold, so conflicts count too.
_SECONDS_PER_DETERMINISTIC_SECOND = 4
_SECONDS_PER_CONFLICT_AND_RUN = 5e-6


class _Answer(NamedTuple):
    bookings: list[Booking] | None
    proven: bool
    reached: int
    """The value of the objective."""


def most_runs_at_level(best: Draft, level: int, runs: Sequence[int], budget: Budget) -> tuple[Draft | None, bool]:
    """A draft with as many runs of the level as it finds, keeping the counts above; and whether that is the most."""
    problem, counts = best.problem, best.counts
    for rounding in Rounding:
        model = Model(problem, runs, rounding)
        for higher in range(level + 1):
            model.cp.add(model.count(higher) >= counts[higher])
        model.cp.maximize(model.count(level))
        model.hint(best)
        answer = _solve(model, budget.share(0.8))
        if answer.bookings is None:
            break
        proven = answer.proven and rounding is not Rounding.SECONDS_UP
        if sum(problem.jobs[booking.job].level == level for booking in answer.bookings) == counts[level]:
            return None, proven
        if draft := replay(problem, answer.bookings, budget):
            return draft, proven
    return None, False


def fit_all(problem: Problem, wanted: Sequence[int], budget: Budget) -> Draft | None:
    for rounding in Rounding:
        model = Model(problem, wanted, rounding)
        model.cp.add_bool_and([run.present for run in model.runs])
        bookings = _solve(model, budget).bookings
        if bookings is None:
            break
        if draft := replay(problem, bookings, budget):
            return draft
    return None


def move_less(best: Draft, budget: Budget) -> Draft:
    """The same counts. Priority by priority, it moves as few runs as it finds, then moves them as little."""
    problem = best.problem
    model = Model(problem, problem.most_runs, Rounding.COARSE_DOWN, are_alike=False)
    for level, count in enumerate(best.counts):
        model.cp.add(model.count(level) >= count)
    levels = sorted({job.level for job in problem.jobs if job.approved})
    for level in levels:
        model.cp.clear_hints()  # type: ignore[no-untyped-call]
        model.hint(best)
        model.cp.maximize(stability := model.stability(level))
        answer = _solve(model, budget.share(1 if level == levels[-1] else 0.5)) if budget.left else None
        if not (answer and answer.bookings):
            break
        model.cp.add(stability >= answer.reached)
        found = replay(problem, answer.bookings, budget, keeps_starts=True)
        best = max(best, found or best, key=lambda each: (each.counts, each.stability(each)))
    return best


def _solve(model: Model, budget: Budget) -> _Answer:
    solver = cp_model.CpSolver()
    # One worker: the answer then does not depend on the number of cores.
    solver.parameters.num_workers = 1
    solver.parameters.random_seed = 1
    solver.parameters.max_deterministic_time = budget.left / _SECONDS_PER_DETERMINISTIC_SECOND
    conflict_seconds = _SECONDS_PER_CONFLICT_AND_RUN * (len(model.runs) + 5)
    solver.parameters.max_number_of_conflicts = int(min(budget.left / conflict_seconds, 2**62))
    solver.parameters.catch_sigint_signal = False
    status = _solve_interruptibly(solver, model.cp)
    if status == cp_model.MODEL_INVALID:
        raise RuntimeError(f"The scheduling model is invalid: {model.cp.validate()}")
    budget.spend(
        max(solver.deterministic_time * _SECONDS_PER_DETERMINISTIC_SECOND, solver.num_conflicts * conflict_seconds)
    )
    budget.spend(_SECONDS_PER_CALL + _SECONDS_PER_RUN * len(model.runs))
    found = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    return _Answer(model.bookings(solver) if found else None, status == cp_model.OPTIMAL, round(solver.objective_value))


def _solve_interruptibly(solver: cp_model.CpSolver, model: cp_model.CpModel) -> cp_model.CpSolverStatus:
    # Python handles Ctrl-C only in the main thread, and only while that is not inside the solver.
    search: Future[cp_model.CpSolverStatus] = Future()

    def work() -> None:
        if search.set_running_or_notify_cancel():
            try:
                search.set_result(solver.solve(model))
            except BaseException as error:
                search.set_exception(error)

    try:
        # Inside the try, since Ctrl-C may come while the thread is starting.
        Thread(target=work).start()
        while not search.done():
            wait([search], _POLL_SECONDS)
    finally:
        search.cancel()
        # Repeated, because a stop that comes before the search has begun is lost.
        while not search.done():
            solver.stop_search()
            wait([search], _POLL_SECONDS)
    return search.result()
