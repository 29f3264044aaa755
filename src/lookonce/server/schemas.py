"""The fields that requests take and answers hold, which also make the OpenAPI document."""

from typing import Annotated, Any

from fastapi import HTTPException
from pydantic import BaseModel, Field, ValidationError

_CAPPED = "Present if there were more objects than `max_detections`."

Confidence = Annotated[
    float | None,
    Field(ge=0, le=1, description="Keep objects that score above this. Default: the server's."),
]


class Options(BaseModel):
    classes: str | None = Field(None, description="Find only these, such as person,car.")
    max_detections: int | None = Field(None, ge=1, description="Report only the best few.")


class DetectOptions(Options, extra="forbid"):
    conf: Confidence = None
    iou: float | None = Field(
        default=None, ge=0, le=1, description="NMS's threshold, as in `detect`."
    )
    preview: bool = Field(
        default=False, description="Also give a small upright JPEG of the picture."
    )


class DeepStackOptions(Options):
    min_confidence: Confidence = None


class Detection(BaseModel):
    label: str
    class_id: int
    score: float
    box: tuple[float, float, float, float] = Field(description="x1, y1, x2, y2 in upright pixels.")


class Found(BaseModel):
    source: str
    width: int
    height: int
    detections: list[Detection] = Field(description="Best first.")
    capped: bool = Field(False, description=_CAPPED)
    preview: str | None = Field(None, description="A data URI, if it was asked for.")


class Prediction(BaseModel):
    label: str
    confidence: float
    x_min: int
    y_min: int
    x_max: int
    y_max: int


class Predictions(BaseModel):
    success: bool
    predictions: list[Prediction] = Field(description="Best first.")
    count: int
    capped: bool = Field(False, description=_CAPPED)


class Error(BaseModel):
    success: bool = False
    error: str


def parse[Chosen: Options](kind: type[Chosen], fields: dict[str, str]) -> Chosen:
    """Options from a query and a form, in which an empty field is one that was left out."""
    try:
        return kind.model_validate({name: value for name, value in fields.items() if value})
    except ValidationError as error:
        first = error.errors()[0]
        raise HTTPException(400, f"{first['loc'][0]}: {first['msg']}") from None


def documented(options: type[Options], answer: type[BaseModel], **more: str) -> dict[str, Any]:
    """A route's OpenAPI arguments. FastAPI cannot infer them, as bodies are read within limits."""
    file = {"type": "string", "format": "binary"}
    fields = options.model_json_schema()["properties"]
    texts = {name: {"type": "string", "description": text} for name, text in more.items()}
    form = {
        "type": "object",
        "required": ["image"],
        "properties": {"image": file, **fields, **texts},
    }
    content = {"multipart/form-data": {"schema": form}, "image/*": {"schema": file}}
    return {
        "responses": {200: {"model": answer}, "4XX": {"model": Error}, 503: {"model": Error}},
        "openapi_extra": {
            "parameters": [{"name": k, "in": "query", "schema": v} for k, v in fields.items()],
            "requestBody": {"required": True, "content": content},
        },
    }
