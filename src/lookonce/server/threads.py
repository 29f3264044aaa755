"""A pool of threads that gives work to the one that worked last."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class WarmThreads:
    """`ThreadPoolExecutor`'s threads take turns, so a lone client would always meet cold caches."""

    def __init__(self, count: int) -> None:
        self._idle = [ThreadPoolExecutor(1) for _ in range(count)]
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock = threading.Lock()

    def submit[Answer](self, work: Callable[[], Answer]) -> Future[Answer]:
        job: Future[Answer] = Future()
        with self._lock:
            self._waiting.append((job, work))
            if self._idle:
                thread = self._idle.pop()
                thread.submit(self._work_through, thread)
        return job

    def _work_through(self, thread: ThreadPoolExecutor) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._idle.append(thread)
                    return
                job, work = self._waiting.popleft()
            if job.set_running_or_notify_cancel():
                try:
                    job.set_result(work())
                except Exception as error:
                    job.set_exception(error)
