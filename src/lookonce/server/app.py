"""The routes."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from lookonce.detections import Detections
from lookonce.inference.detector import Detector
from lookonce.inference.records import record
from lookonce.media.images import MAX_PIXELS
from lookonce.server import schemas
from lookonce.server.access import check_key
from lookonce.server.metrics import Metrics
from lookonce.server.middleware import Envelope, refusal
from lookonce.server.settings import Settings
from lookonce.server.uploads import Uploads
from lookonce.server.workers import Workers

PAGE = Path(__file__).parent / "page"
_CORNERS = ("x_min", "y_min", "x_max", "y_max")


def create_app(detector: Detector, settings: Settings | None = None) -> FastAPI:
    """The ASGI application that `lookonce serve` runs."""
    settings = settings or Settings()
    uploads, workers = Uploads(settings), Workers(detector, settings)
    metrics = Metrics(lambda: workers.load, lambda: uploads.held)
    # FastAPI's viewers of the OpenAPI document load their scripts from other sites.
    app = FastAPI(title="lookonce", version=version("lookonce"), docs_url=None, redoc_url=None)
    app.add_middleware(Envelope, settings=settings, metrics=metrics)
    app.add_exception_handler(HTTPException, refusal)

    async def key_in_header(request: Request) -> None:
        check_key(request, settings)

    scheme = [Depends(HTTPBearer(auto_error=False))] if settings.api_key else []  # for OpenAPI
    private = APIRouter(dependencies=[*scheme, Depends(key_in_header)])

    def chosen(found: Detections, options: schemas.Options) -> Detections:
        if options.classes:
            names = [name.strip() for name in options.classes.split(",")]
            if unknown := [name for name in names if name not in detector.classes]:
                raise HTTPException(400, f"the model has no class {unknown[0]!r}; see /v1/model")
            found = found[np.array([label in names for label in found.labels], bool)]
        found = found[: options.max_detections]
        for label in found.labels:
            metrics.objects.labels(label).inc()
        return found

    def cap_notice(found: Detections) -> dict[str, bool]:
        return {"capped": True} if len(found) >= detector.max_detections else {}

    @private.post("/v1/detect", **schemas.documented(schemas.DetectOptions, schemas.Found))
    async def detect(request: Request) -> Response:
        """The objects in one picture, as `lookonce detect --json` gives them."""
        async with uploads.receive(request) as upload:
            options = schemas.parse(schemas.DetectOptions, upload.fields)
            size, found = await workers.detect(request, upload, options.conf)
        return JSONResponse(record(upload.name, size, chosen(found, options)) | cap_notice(found))

    @app.post(
        "/v1/vision/detection",
        **schemas.documented(schemas.DeepStackOptions, schemas.Predictions, api_key="The key."),
    )
    async def deepstack(request: Request) -> Response:
        """The objects in one picture, in DeepStack's protocol."""
        async with uploads.receive(request) as upload:
            check_key(request, settings, upload.fields.get("api_key"))
            options = schemas.parse(schemas.DeepStackOptions, upload.fields)
            _, found = await workers.detect(request, upload, options.min_confidence)
        predictions = [
            {"label": each["label"], "confidence": each["score"]}
            | dict(zip(_CORNERS, map(round, each["box"]), strict=True))
            for each in chosen(found, options).to_json()
        ]
        return JSONResponse({"success": True, "predictions": predictions} | cap_notice(found))

    @private.get("/v1/model")
    async def model() -> dict[str, Any]:
        """The model's description, with this server's thresholds and limits."""
        limits = {
            "upload_bytes": settings.max_upload_bytes,
            "pixels": MAX_PIXELS,
            "queue": settings.max_queue,
            "detections": detector.max_detections,
        }
        thresholds = {"confidence": detector.conf, "iou": detector.iou}
        return (
            asdict(detector.description)
            | thresholds
            | {"provider": detector.model.provider, "limits": limits}
        )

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

    app.include_router(private)
    app.mount("/page", StaticFiles(directory=PAGE))
    return app
