"""Preparing the next items while the current one is in use."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetch(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Result]:
    """`map(work, items)`, in order, on other threads that stay `threads` items ahead.

    If `items` raises, the results of the items before that come first.
    """
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        remaining, failure = iter(items), None
        while True:
            try:
                pending.append(pool.submit(work, next(remaining)))
            except Exception as error:
                failure = None if isinstance(error, StopIteration) else error
                break
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        if failure:
            raise failure
