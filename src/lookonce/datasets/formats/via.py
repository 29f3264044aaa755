"""The VGG Image Annotator, 1 and 2: its JSON and CSV exports, and its project files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lookonce.class_names import class_name
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import UNNAMED_CLASS, Entry, Label
from lookonce.datasets.reading.geometry import Box, around_ellipse, extent
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import (
    LabelError,
    coordinates,
    mapping,
    numbers,
    objects,
    parse_json,
    read_cells,
    read_json,
)
from lookonce.datasets.reading.tree import Tree, having

Record = dict[str, Any]

# Users name the attributes. VIA's own template has both `name` and `type`, so those come last.
_CLASS_KEYS = (("class", "classes", "class_name", "label", "labels", "category"), ("name", "type"))


def claim(tree: Tree) -> list[Path]:
    files = tree.matching(rb'"shape_attributes"\s*:|region_shape_attributes', ".json", ".csv")
    return having(files, ".json") or files


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, lambda file: _entries(builder, file))


def _entries(builder: Builder, file: Path) -> Iterator[Entry]:
    images = _from_csv(file) if file.suffix.lower() == ".csv" else _from_json(file)
    key = _class_key([region for _, regions in images for region in regions], file)
    for image, regions in images:
        entry = Entry(file, None, image)
        with entry.catching():
            for place, region in enumerate(regions, 1):
                title = f"region {place} of {image}"
                shape = mapping(region.get("shape_attributes"))
                if shape.get("name") in ("point", "polyline"):
                    builder.warn_of_no_area(file, None, title, shape["name"])
                    continue
                names = _attributes(region).get(key, [""]) if key else [UNNAMED_CLASS]
                box = _box(shape, title, file)
                entry.labels += [Label(name, box, title=title) for name in names]
        yield entry


def _from_json(file: Path) -> list[tuple[str, list[Record]]]:
    def listed(stated: object, what: str) -> list[Record]:
        return objects(list(stated.values()) if isinstance(stated, dict) else stated, what, file)

    content = read_json(file)
    images = listed(mapping(content).get("_via_img_metadata", content), "images")
    return [(str(i.get("filename", "")), listed(i.get("regions"), "regions")) for i in images]


def _from_csv(file: Path) -> list[tuple[str, list[Record]]]:
    images: dict[str, list[Record]] = {}
    header: list[str] = []
    for line, cells in read_cells(file):
        if "region_shape_attributes" in cells:
            header = [cell.lstrip("#") for cell in cells]
        elif header:
            row = dict(zip(header, cells, strict=False))
            shape, attributes = (
                parse_json(row.get(key, ""), file, line)
                for key in ("region_shape_attributes", "region_attributes")
            )
            regions = images.setdefault(row.get("filename", ""), [])
            if shape:
                regions.append({"shape_attributes": shape, "region_attributes": attributes})
    if not header:
        raise LabelError(file, 1, "is not VIA's CSV, which has commas; export it again")
    return list(images.items())


def _attributes(region: Record) -> dict[str, list[str]]:
    """The attributes that are filled in. A set of check boxes gives each that is ticked."""
    filled = {}
    for key, value in mapping(region.get("region_attributes")).items():
        values = [k for k, on in value.items() if on] if isinstance(value, dict) else [value]
        if names := [name for name in map(class_name, values) if name]:
            filled[key] = names
    return filled


def _class_key(regions: list[Record], file: Path) -> str | None:
    keys = sorted({key for region in regions for key in _attributes(region)})
    usual = ([key for key in keys if key.lower() in names] for names in _CLASS_KEYS)
    keys = next(filter(None, usual), keys)
    if len(keys) > 1:
        cause = f"the class could be the attribute {' or '.join(keys[:5])}; rename one to `class`"
        raise LabelError(file, None, cause)
    return keys[0] if keys else None


def _box(shape: Record, title: str, file: Path) -> Box:
    match shape.get("name"):
        case "rect":
            x, y, width, height = numbers(shape, "x y width height", title, file)
            return x, y, x + width, y + height
        case "circle":
            return around_ellipse(*numbers(shape, "cx cy r r", title, file))
        case "ellipse":
            return around_ellipse(*numbers({"theta": 0} | shape, "cx cy rx ry theta", title, file))
    xs, ys = shape.get("all_points_x"), shape.get("all_points_y")
    paired = isinstance(xs, list) and isinstance(ys, list) and len(xs) == len(ys)
    points = [list(point) for point in zip(xs or [], ys or [], strict=True)] if paired else None
    return extent(coordinates(points, title, file))
