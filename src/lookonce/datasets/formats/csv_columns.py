"""What the columns of a CSV file of boxes hold, by its header or else by its first row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from lookonce.datasets.reading.parsing import LabelError
from lookonce.media.images import IMAGE_SUFFIXES

# The columns of a box, in the order in which they are looked for.
_BOXES = (
    ("corners", "xmin ymin xmax ymax"),
    ("points", "x1 y1 x2 y2 x3 y3 x4 y4"),
    ("points", "x0 y0 x1 y1 x2 y2 x3 y3"),
    ("corners", "x1 y1 x2 y2"),
    ("corners", "x0 y0 x1 y1"),
    ("corners", "left top right bottom"),
    ("corners", "xtl ytl xbr ybr"),
    *(
        (kind, f"{place} {size}")
        for size in ("boxw boxh", "w h", "width height")
        for kind, place in (
            ("centre", "cx cy"),
            *(("xywh", each) for each in ("xmin ymin", "left top", "x1 y1", "x y")),
        )
    ),
    ("xywh", "bbox"),
)
_SPELLINGS = {
    "xmin": "minx",
    "ymin": "miny",
    "xmax": "maxx",
    "ymax": "maxy",
    "cx": "xc xcenter xcentre centerx centrex",
    "cy": "yc ycenter ycentre centery centrey",
    "boxw": "bboxw bboxwidth boxwidth",
    "boxh": "bboxh bboxheight boxheight",
}
_CANONICAL = {each: name for name, others in _SPELLINGS.items() for each in others.split()}
# For each of the other roles, the names of its column, best first.
_ROLES = {
    "image": "filename filepath imagepath imagename imagefile image file path imgpath imgname img "
    "fname imageid imgid imageurl frame",
    "class": "class classname label labelname category categoryname classes labels name classid "
    "categoryid labelid",
    "width": "imagewidth imgwidth imgw width w",
    "height": "imageheight imgheight imgh height h",
    "angle": "angle rotation theta rot",
    "split": "split subset set",
    "crowd": "iscrowd isgroupof",
    "difficult": "difficult",
}
_NEVER_A_CLASS = re.compile(
    r"|\d+|unnamed.*|.*(score|conf|confidence|prob|probability)|(track|object|instance|annot).*id"
    r"|track.*|id|index|area|depth|source|fold|frame.*|time.*|date|(is)?(occluded|truncated)"
)
# Files with no header, by which cells are an image, a number or other text.
_HEADLESS = {
    "INNNNT": "image xmin ymin xmax ymax class",  # RetinaNet
    "INNNNTNN": "image xmin ymin xmax ymax class width height",  # SKU-110K
    "INNTNNNN": "image width height class xmin ymin xmax ymax",  # TensorFlow
    "TNNNNINN": "class x y w h image width height",  # makesense.ai
}


@dataclass(frozen=True)
class Columns:
    """names: of all the columns. box: those of the box. roles: the column of each other role."""

    names: list[str]
    kind: str
    box: list[str]
    roles: dict[str, str]


def header_in(cells: Sequence[str]) -> list[str] | None:
    """The columns' names, in one spelling, if `cells` are a header that has those of a box."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    names = [_CANONICAL.get(n) or re.sub("^(bbox|box|roi)(?=[xy]|left|top)", "", n) for n in names]
    names = [_CANONICAL.get(name, name) for name in names]
    return names if _box(names) else None


def header_for(cells: Sequence[str]) -> list[str] | None:
    """The header that a file lacks, if `cells` are a row in one of the usual orders."""
    names = _HEADLESS.get(cell_types(cells))
    return names.split() if names else None


def cell_types(cells: Sequence[str]) -> str:
    def type_of(cell: str) -> str:
        if PurePath(cell).suffix.lower() in IMAGE_SUFFIXES:
            return "I"
        return "N" if re.fullmatch(r"-?[\d.,]+([eE][-+]?\d+)?", cell) else "T" if cell else " "

    return "".join(map(type_of, cells)).rstrip()


def _box(names: Sequence[str]) -> tuple[str, list[str]] | None:
    present = set(names)
    return next(((kind, box.split()) for kind, box in _BOXES if present >= set(box.split())), None)


def columns_of(names: list[str], file: Path, line: int) -> Columns:
    kind, box = _box(names) or ("", [])
    roles = {}
    for role, candidates in _ROLES.items():
        if found := [name for name in candidates.split() if name in names and name not in box]:
            roles[role] = found[0]
    if "image" not in roles and roles.get("class") == "name":
        roles["image"] = roles.pop("class")
    if "image" not in roles:
        raise LabelError(file, line, "has no column of image names; call that one filename")
    known = {*box, *(name for role in roles for name in _ROLES[role].split())}
    others = [name for name in names if name not in known and not _NEVER_A_CLASS.fullmatch(name)]
    if "class" not in roles and len(others) > 1:
        cause = f"the class could be the column {' or '.join(others[:5])}; call one of them class"
        raise LabelError(file, line, cause)
    if others:  # whatever it is called, the one column left holds the class
        roles.setdefault("class", others[0])
    if twice := [name for name in (*box, *roles.values()) if names.count(name) > 1]:
        raise LabelError(file, line, f"needs exactly one column called {twice[0]}; rename one")
    return Columns(names, kind, box, roles)
