"""Figures for Prometheus. No label holds anything that a client chose."""

from collections.abc import Callable, Iterable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, load: Callable[[], float], held: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "lookonce_requests", "Requests answered.", ("route", "status"), registry=registry
        )
        self._seconds = Histogram(
            "lookonce_request_seconds",
            "Time from a request's start to its answer.",
            ("route",),
            registry=registry,
            buckets=_SECONDS,
        )
        self._objects = Counter(
            "lookonce_detections", "Objects reported.", ("label",), registry=registry
        )
        queue = Gauge("lookonce_queue", "Pictures waiting or in work.", registry=registry)
        queue.set_function(load)
        uploads = Gauge("lookonce_upload_bytes", "Bytes of uploads in hand.", registry=registry)
        uploads.set_function(held)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_objects(self, objects: Iterable[Mapping[str, object]]) -> None:
        for each in objects:
            self._objects.labels(each["label"]).inc()
