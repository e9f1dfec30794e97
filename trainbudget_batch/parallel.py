"""Work on several threads, for tasks that release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_T = TypeVar("_T")


def results_in_order(tasks: Iterable[Callable[[], _T]], threads: int) -> Iterator[_T]:
    """Unlike `Executor.map`, it begins a task only as a result is taken, so that memory stays flat."""
    with ThreadPoolExecutor(threads) as pool:
        begun: deque[Future[_T]] = deque()
        for task in tasks:
            begun.append(pool.submit(task))
            if len(begun) > threads:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
