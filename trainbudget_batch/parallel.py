"""Work on several threads, for tasks that release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_T = TypeVar("_T")


def results_in_order(tasks: Iterable[Callable[[], _T]], threads: int) -> Iterator[_T]:
    """Unlike `Executor.map`, it runs only a task a thread ahead of the caller, so that memory stays flat."""
    pool = ThreadPoolExecutor(threads)
    begun: deque[Future[_T]] = deque()
    try:
        for task in tasks:
            begun.append(pool.submit(task))
            if len(begun) > threads:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
