"""Formats that are not read, so that they are refused by name and with a way on."""

from collections.abc import Iterable
from pathlib import Path

from lookonce.datasets.reading.parsing import LabelError, mentions

_EXPORT = "which is not read; export or convert the labels to COCO, YOLO or VOC"
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_BY_SUFFIX = {
    **dict.fromkeys(_ARCHIVES, "is an archive; unzip it, and give the folder"),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "is a spreadsheet; save it as CSV in UTF-8"),
    **dict.fromkeys((".tfrecord", ".tfrecords", ".record"), f"is a TFRecord file, {_EXPORT}"),
    ".parquet": f"is a Parquet file, {_EXPORT}",
    ".arrow": f"is an Arrow file, {_EXPORT}",
    ".mat": f"is a MATLAB file, {_EXPORT}",
    ".geojson": f"is GeoJSON, {_EXPORT}",
    ".odgt": f"is in CrowdHuman's ODGT format, {_EXPORT}",
    ".manifest": f"is a SageMaker Ground Truth manifest, {_EXPORT}",
}
_JSON, _TEXT = (".json", ".jsonl", ".ndjson"), (".txt", ".csv")
_BY_CONTENT = (
    (_JSON, "Supervisely's format", rb'"classTitle"\s*:'),
    (_JSON, "VoTT's format", rb'"asset"\s*:\s*\{'),
    (_JSON, "Labelbox's format", rb'"(data_row|Labeled Data)"\s*:'),
    (_JSON, "V7's Darwin format", rb"darwin[-./]"),
    (_JSON, "the Scalabel format of BDD100K", rb'"box2d"\s*:'),
    (_JSON, "Datumaro's format", rb'"label_id"\s*:|"categories"\s*:\s*\{\s*"label"'),
    (_JSON, "Cityscapes' format", rb'"imgHeight"\s*:'),
    (_JSON, "VIA 3's format", rb'"vid_list"\s*:'),
    (_JSON, "FiftyOne's format", rb'"bounding_box"\s*:\s*\['),
    (_JSON, "SageMaker Ground Truth's format", rb'"source-ref"\s*:'),
    (_JSON, "PaliGemma's or Florence's format", rb"<loc_?\d+>"),
    (_JSON, "Ultralytics' NDJSON format", rb'"type"\s*:\s*"dataset"'),
    (_JSON, "GeoJSON format", rb'"FeatureCollection"'),
    (_JSON, "COCO's results format", rb'\A\W*\[\s*\{[^\}]*"image_id"'),
    ((".xml",), "dlib's format", rb"<box\s+top="),
    (_TEXT, "Label Studio's CSV format", rb'""(rectangle|polygon)labels""'),
    (_TEXT, "Vertex AI's CSV format", rb"(?m)^(\w*,)?gs://[^,]+,[^,]*,[\d.]+,"),
    (_TEXT, "DOTA's format", rb"(?m)^(-?[\d.]+ ){8}[A-Za-z]"),
    (_TEXT, "VisDrone's format", rb"\A(\d+,){4}[01],\d+,\d,\d,?\s"),
    (_TEXT, "MOTChallenge's format", rb"\A\d+,-?\d+(,-?[\d.]+){7,8}\s"),
    (_TEXT, "WIDER FACE's format", rb"\A.+\.jpg\s+\d+\s+(\d+ ){9}"),
    (_TEXT, "the OIDv4 ToolKit's format", rb"\A[A-Za-z][^\d\n]*( \d+\.\d+){2}( \d\d+\.\d+){2}\s"),
)
SUFFIXES = frozenset({*_BY_SUFFIX, *_JSON, *_TEXT, ".xml"})


def refusal(files: Iterable[Path]) -> LabelError | None:
    """An error that names the format of the first of `files` that is in a known one."""
    for file in files:
        suffix = file.suffix.lower()
        if suffix in _BY_SUFFIX:
            return LabelError(file, None, _BY_SUFFIX[suffix])
        for suffixes, name, pattern in _BY_CONTENT:
            if suffix in suffixes and mentions(file, pattern, 2**14):
                return LabelError(file, None, f"is in {name}, {_EXPORT}")
    return None
