"""The routes."""

from collections.abc import Callable, Coroutine
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from lookonce.inference.detector import Detector
from lookonce.media.images import MAX_PIXELS
from lookonce.server import answers, schemas
from lookonce.server.access import check_key
from lookonce.server.metrics import Metrics
from lookonce.server.middleware import guarded_app
from lookonce.server.settings import Settings
from lookonce.server.uploads import Uploads
from lookonce.server.workers import Workers
from lookonce.views.colours import css_colours
from lookonce.views.page import LABELS_SCRIPT

PAGE = Path(__file__).parent / "page"

Endpoint = Callable[[Request], Coroutine[Any, Any, Response]]


class _Direct(APIRoute):
    """Calls its endpoint with the request, and runs no dependencies: they only document it.

    FastAPI's handling of parameters would add to every picture's latency.
    """

    def get_route_handler(self) -> Endpoint:
        return self.endpoint


def create_app(detector: Detector, settings: Settings | None = None) -> FastAPI:
    """The ASGI application that `lookonce serve` runs."""
    settings = settings or Settings()
    uploads, workers = Uploads(settings), Workers(detector, settings)
    metrics = Metrics(lambda: workers.load, lambda: uploads.held)
    app = guarded_app(settings, metrics.count_request)

    async def key_in_header(request: Request) -> None:
        check_key(request, settings)

    scheme = [Depends(HTTPBearer(auto_error=False))] if settings.api_key else []  # for OpenAPI
    private = APIRouter(dependencies=[*scheme, Depends(key_in_header)])

    def upload_route(path: str, **options: Any) -> Callable[[Endpoint], None]:
        add = app.router.add_api_route
        return partial(add, path, methods=["POST"], route_class_override=_Direct, **options)

    @upload_route(
        "/v1/detect",
        dependencies=scheme,
        **schemas.documented(schemas.DetectOptions, schemas.Found),
    )
    async def detect(request: Request) -> Response:
        """The objects in one picture, as `lookonce detect --json` gives them."""
        check_key(request, settings)
        async with uploads.receive(request) as form:
            options = schemas.parse(schemas.DetectOptions, form.fields)
            work = partial(answers.detections, detector, form, options)
            answer = await workers.run(request, form, work)
        metrics.count_objects(answer["detections"])
        return JSONResponse(answer)

    @upload_route(
        "/v1/vision/detection",
        **schemas.documented(schemas.DeepStackOptions, schemas.Predictions, api_key="The key."),
    )
    async def deepstack(request: Request) -> Response:
        """The objects in one picture, in DeepStack's protocol."""
        async with uploads.receive(request) as form:
            options = schemas.parse(schemas.DeepStackOptions, form.fields)
            work = partial(answers.predictions, detector, form, options)
            answer = await workers.run(request, form, work)
        metrics.count_objects(answer["predictions"])
        return JSONResponse(answer)

    @app.get("/v1/vision/custom/list", include_in_schema=False)
    @app.post("/v1/vision/custom/list")
    async def custom_models() -> dict[str, Any]:
        """Blue Iris asks which models there are besides the default one: none. Needs no key."""
        return {"success": True, "models": []}

    @app.post("/v1/vision/custom/{name}", include_in_schema=False)
    async def custom_model() -> None:
        raise HTTPException(404, "there are no custom models; use default object detection")

    @private.get("/v1/model")
    async def model() -> dict[str, Any]:
        """The model's description, with this server's thresholds and limits."""
        return asdict(detector.description) | {
            "confidence": detector.conf,
            "iou": detector.iou,
            "provider": detector.model.provider,
            "colours": css_colours(len(detector.classes)),
            "limits": {
                "upload_bytes": settings.max_upload_bytes,
                "pixels": MAX_PIXELS,
                "queue": settings.max_queue,
                "detections": detector.max_detections,
            },
        }

    @private.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Figures in Prometheus' text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is ready. Needs no key."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html")

    @app.get("/page/labels.js", include_in_schema=False)
    async def labels_script() -> Response:
        return FileResponse(LABELS_SCRIPT)

    app.include_router(private)
    app.mount("/page", StaticFiles(directory=PAGE))
    return app
