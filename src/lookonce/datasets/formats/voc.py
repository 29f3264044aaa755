"""PASCAL VOC: one XML file an image, with splits in `ImageSets/Main` or in folders of their own."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from lookonce.class_names import class_name
from lookonce.datasets.dataset import Dataset, Sample
from lookonce.datasets.formats.xml_writing import xml_text
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.geometry import Box, extent, from_centre, rotated
from lookonce.datasets.reading.pairing import read_pairs
from lookonce.datasets.reading.parsing import (
    LabelError,
    line_of,
    mentions,
    number,
    read_lines,
    read_xml,
)
from lookonce.datasets.reading.paths import portable
from lookonce.datasets.reading.split_lists import choose_lists
from lookonce.datasets.reading.tree import Tree, having, split_named

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SHAPES = ("bndbox", "robndbox", "polygon", "segm/box")
_POINT = re.compile(r"[xy](\d*|_\w+)")


def claim(tree: Tree) -> list[Path]:
    files = having(tree.given, ".xml")
    return [f for f in files if tree.has_namesake(f) or mentions(f, rb"<annotation[\s>]", 4096)]


def read(builder: Builder, files: Sequence[Path]) -> None:
    lists: dict[Path, list[Path]] = {}
    for file in having(builder.tree.files, ".txt"):
        if [name.lower() for name in file.parts[-3:-1]] == ["imagesets", "main"]:
            lists.setdefault(file.parents[2], []).append(file)
    splits: dict[Path, list[str]] = {}
    for year, names in lists.items():
        members = [file for file in files if file.parts[: len(year.parts)] == year.parts]
        splits |= _listed(builder, names, members)
    read_pairs(builder, files, _entry, splits.get)


def _listed(builder: Builder, lists: list[Path], files: list[Path]) -> dict[Path, list[str]]:
    """The splits of each of `files`. The lists for single classes, as `cat_val`, name none."""
    named = [(split, each) for each in lists if (split := split_named(each.stem))]
    # VOC has a class called train, and so lists called train_train and train_val.
    named = [(split, each) for split, each in named if not each.stem.startswith("train_")]
    chosen = choose_lists(builder, {each: split for split, each in named})
    named = [(split, each) for each, split in chosen.items()]
    named += [("trainval", each) for each in lists if each.stem == "trainval"]
    if not named:
        return {}
    by_stem: dict[str, list[Path]] = {}
    for file in files:
        by_stem.setdefault(file.stem, []).append(file)
    splits: dict[Path, list[str]] = {file: [] for file in files}
    missing = set()
    for kind, each in named:
        split = "train" if kind == "trainval" else kind
        for line, name in read_lines(each):
            path = portable(name)
            found = by_stem.get(path.name) or by_stem.get(path.stem, [])
            found = [f for f in found if f.parent.name == path.parent.name] or found
            if not found and name not in missing:
                missing.add(name)
                cause = f"{name} has no XML file; restore it, or correct the list"
                builder.leave_out(split, LabelError(each, line, cause))
            for file in found:
                if split not in splits[file] and not (kind == "trainval" and splits[file]):
                    splits[file].append(split)
    if unlisted := [file for file in files if not splits[file]]:
        cause = f"no list names {len(unlisted)} XML files, as {unlisted[0].name}; they are not used"
        builder.warn(lists[0].parent, None, cause, "not used")
    return splits


def _entry(file: Path) -> Entry:
    root = read_xml(file)
    if root.tag != "annotation":
        raise LabelError(file, 1, f"is not VOC: it begins with <{root.tag}>, not <annotation>")
    try:
        width, height = (float(root.findtext(f"size/{side}", "")) for side in ("width", "height"))
    except ValueError:
        width = height = 0
    name = root.findtext("filename", "").strip() or file.stem
    labels = [
        _label(file, element)
        for element in root.iter("object")
        if element.findtext("deleted") != "1"
    ]
    upright = root.findtext("owner/name") == "Label Studio"
    return Entry(file, None, name, (width, height), labels, upright=upright)


def _label(file: Path, element: Element) -> Label:
    # Direct children only: the boxes of its parts lie deeper.
    shapes = [shape for tag in _SHAPES for shape in element.findall(tag)]
    if not shapes:
        raise LabelError(file, line_of(element), "the object has no <bndbox>; give it one")
    angled = any(_angle(file, each) for each in (element, shapes[0]))
    shape = shapes[-1] if angled else shapes[0]
    points = [each for each in shape.iter() if _POINT.fullmatch(each.tag)]
    if shape.find("cx") is not None:  # roLabelImg's, in radians
        box = from_centre(*_numbers(file, shape, ("cx", "cy", "w", "h", "angle")))
    elif len(points) >= 6 and shape.find("xmin") is None:
        box = rotated(_around_points(file, points), _cvat_rotation(file, element))
    elif angled:
        cause = "the box has an angle of no known unit; give its upright extent, or a <polygon>"
        raise LabelError(file, line_of(shape), cause)
    else:
        box = _box(file, element, shape)
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return Label(class_name(element.findtext("name")), box, line_of(shape), difficult)


def _numbers(file: Path, shape: Element, tags: Sequence[str]) -> list[float]:
    return [number(shape.findtext(tag), f"<{tag}>", file, line_of(shape)) for tag in tags]


def _angle(file: Path, element: Element) -> float:
    stated = element.findtext("angle") or element.findtext("rotation") or ""
    return number(stated.strip() or 0, "the angle", file, line_of(element))


def _cvat_rotation(file: Path, element: Element) -> float:
    """In degrees about the centre. CVAT's VOC export has an element, and its LabelMe one text."""
    if (attributes := element.find("attributes")) is None:
        return 0
    in_text = re.search(r"\brotation=([^,]+)", attributes.text or "")
    stated = in_text[1] if in_text else attributes.findtext("attribute[name='rotation']/value")
    return number(stated or 0, "the rotation", file, line_of(attributes))


def _around_points(file: Path, points: list[Element]) -> Box:
    """From tags such as x1 and y1, x_left_top and y_left_top, or the x and y of each <pt>."""
    xs, ys = (
        [number(p.text, f"<{p.tag}>", file, line_of(p)) for p in points if p.tag[0] == axis]
        for axis in "xy"
    )
    if len(xs) != len(ys):
        raise LabelError(file, line_of(points[0]), "a point lacks its x or its y; give it both")
    return extent([value for point in zip(xs, ys, strict=True) for value in point])


def _box(file: Path, element: Element, shape: Element) -> Box:
    x1, y1, x2, y2 = _numbers(file, shape, _CORNERS)
    if degrees := _cvat_rotation(file, element):  # whose pixels count from 0
        return rotated((x1, y1, x2, y2), degrees)
    if x1 != x2 and y1 != y2 and max(x2, y2) > 1:
        (x1, x2), (y1, y2) = _edges(x1, x2), _edges(y1, y2)
    return x1, y1, x2, y2


def _edges(first: float, last: float) -> tuple[float, float]:
    """VOC counts pixels from 1 and includes the last, so only the first moves. Some start at 0."""
    if first > last:
        return _edges(last, first)[::-1]
    return max(first - 1, min(first, 0)), last


def image_path(split: str, name: Path) -> Path:
    return "JPEGImages" / name


def write(dataset: Dataset) -> Iterator[tuple[Path, str]]:
    """The label files of a dataset whose samples lie at their `image_path`."""
    for split, samples in dataset.splits.items():
        yield Path(f"ImageSets/Main/{split}.txt"), "".join(f"{s.path.stem}\n" for s in samples)
        for sample in samples:
            yield Path(f"Annotations/{sample.path.stem}.xml"), _xml(sample, dataset.classes)


def _xml(sample: Sample, classes: Sequence[str]) -> str:
    def add(parent: Element, **children: object) -> None:
        for tag, value in children.items():
            SubElement(parent, tag).text = str(value)

    root = Element("annotation")
    add(root, folder="JPEGImages", filename=sample.path.name)
    add(SubElement(root, "size"), width=sample.width, height=sample.height, depth=3)
    rows = zip(sample.boxes.tolist(), sample.class_ids, sample.required, strict=True)
    for (x1, y1, x2, y2), class_id, required in rows:
        element = SubElement(root, "object")
        add(element, name=classes[class_id], pose="Unspecified", truncated=0)
        add(element, difficult=int(not required))
        (xmin, xmax), (ymin, ymax) = _pixels(x1, x2, sample.width), _pixels(y1, y2, sample.height)
        add(SubElement(element, "bndbox"), xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
    return xml_text(root)


def _pixels(low: float, high: float, side: int) -> tuple[int, int]:
    """The first and last pixel, never the same: readers take that for a box of no size."""
    first, last = round(low) + 1, round(high)
    if last <= first:
        first = min(max(round((low + high) / 2), 1), side - 1)
        last = first + 1
    return first, last
