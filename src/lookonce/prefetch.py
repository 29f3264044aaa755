"""Preparing the next items while the current one is in use."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def prefetch[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1, ahead: int = 0
) -> Generator[Result]:
    """`map(work, items)`, in order, on other threads that stay up to `ahead` items ahead.

    That is by default one for each thread; more keeps them busy when some items take longer.
    If `items` raises, the results of the items before that come first.
    """
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[Result]] = deque()
        remaining, failure = iter(items), None
        while True:
            try:
                pending.append(pool.submit(work, next(remaining)))
            except Exception as error:
                failure = None if isinstance(error, StopIteration) else error
                break
            # What is ready goes out before the wait for another item, which may be long.
            while len(pending) > (ahead or threads) or (len(pending) > 1 and pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        if failure:
            raise failure
    finally:
        pool.shutdown(cancel_futures=True)


def batched[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, and then the rest, which come first if `items` raises."""
    batch: list[Item] = []
    try:
        for item in items:
            batch.append(item)
            if len(batch) == size:
                yield batch
                batch = []
    except Exception:
        yield batch
        raise
    if batch:
        yield batch
