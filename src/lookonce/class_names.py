"""Class names: reading a file of them, COCO's 80, and matching them across spellings."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from lookonce.errors import LookonceError

MAX_NAMES_BYTES = 1_000_000

_NAMES = """
    person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
    fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow,
    elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee,
    skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard,
    tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple,
    sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
    potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone,
    microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear,
    hair drier, toothbrush
"""
COCO_NAMES = tuple(name.strip() for name in _NAMES.split(","))
"""In the order that detectors number them."""
VOC_SPELLINGS = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}
"""PASCAL VOC's names for those of its classes that COCO names otherwise."""
_OTHER_SPELLING = VOC_SPELLINGS | {voc: coco for coco, voc in VOC_SPELLINGS.items()}


class NamesError(LookonceError):
    """A file of class names that cannot be read."""

    def __init__(self, file: Path, line: int | None, cause: str) -> None:
        self.line, self.cause = line, cause
        super().__init__(f"{file}{'' if line is None else f':{line}'}: {cause}")


def class_name(stated: object) -> str:
    """A class's name, the same however its spaces and accents were typed."""
    return "" if stated is None else unicodedata.normalize("NFC", " ".join(str(stated).split()))


def read_names(file: Path, count: int | None = None) -> tuple[str, ...]:
    """The names in a UTF-8 file that has one a line. There must be `count`, if that is given.

    A blank line between names may or may not stand for a class. It is refused, unless one follows
    every name or `count` settles it.
    """
    lines = [class_name(line) for line in _text(file).rstrip().splitlines()]
    names = tuple(filter(None, lines))
    if not names:
        raise NamesError(file, None, "is empty; list the classes' names in it, one a line")
    if count not in (None, len(names)):
        cause = f"has {len(names)} names, and the model has {count} classes"
        raise NamesError(file, None, f"{cause}; give the names it was trained with, one a line")
    first = lines.index(names[0])
    if count is None and names not in (tuple(lines[first:]), tuple(lines[first::2])):
        cause = "is blank, so the later classes' numbers are unclear; remove it, or give it a name"
        raise NamesError(file, lines.index("", first) + 1, cause)
    return names


def _text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_NAMES_BYTES:
            raise NamesError(file, None, f"is over {MAX_NAMES_BYTES:,} bytes; give a list of names")
        text = file.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise NamesError(file, None, f"{error.strerror}; check the path") from None
    for number, line in enumerate(text.splitlines(), 1):
        if "\ufffd" in line or "\0" in line:
            cause = "is UTF-16 or another encoding, not UTF-8; save it as UTF-8"
            raise NamesError(file, number, cause)
    return text


def match_names(names: Sequence[str], among: Sequence[str]) -> list[int | None]:
    """The position of each of `names` in `among`, or None. COCO's and VOC's spellings match.

    >>> match_names(["couch", "cat", "kite"], ["cat", "sofa"])
    [1, 0, None]

    A list that has both spellings means two classes by them, so there only the same one matches.
    """
    names = [class_name(name) for name in names]
    positions = {class_name(name): position for position, name in enumerate(among)}
    for name, position in list(positions.items()):
        if name in _OTHER_SPELLING and name not in names:
            positions.setdefault(_OTHER_SPELLING[name], position)
    return [positions.get(name) for name in names]
