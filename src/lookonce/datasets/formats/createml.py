"""Apple's CreateML: JSON that lists images, whose boxes are a centre and a size in pixels.

Roboflow writes one file a split, and labelImg one an image.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lookonce.class_names import class_name
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.geometry import from_centre
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import numbers, objects, read_json
from lookonce.datasets.reading.tree import Tree

_SIGNATURE = (
    rb'(?s)\A\s*\[(?=.*"(image|imagefilename)"\s*:\s*")'
    rb'(?=.*("coordinates"\s*:\s*\{|"verified"\s*:|"annotations?"\s*:\s*\[\s*\]))'
    rb'(?!.*"data"\s*:\s*\{)'
)


def claim(tree: Tree) -> list[Path]:
    return tree.matching(_SIGNATURE, ".json")


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, _entries)


def _entries(file: Path) -> Iterator[Entry]:
    for image in objects(read_json(file), "images", file):
        entry = Entry(file, None, str(image.get("image", image.get("imagefilename", ""))))
        with entry.catching():
            listed = image.get("annotations", image.get("annotation"))
            for place, each in enumerate(objects(listed, f"annotations of {entry.name}", file), 1):
                title = f"box {place} of {entry.name}"
                box = numbers(each.get("coordinates"), "x y width height", title, file)
                name = class_name(each.get("label"))
                entry.labels.append(Label(name, from_centre(*box), title=title))
        yield entry
