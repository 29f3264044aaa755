"""Text, numbers, CSV, JSON and XML from label files, with errors that name file and line."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from lookonce.datasets.dataset import Problem
from lookonce.errors import DatasetError

GIVE_IMAGES = "give the images' folder with `images=`"
_BOMS = b"\xef\xbb\xbf\xff\xfe"
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_Hook = Callable[[dict[str, Any]], Any]


class LabelError(DatasetError):
    """A label file that cannot be read. Caught, it costs one image; uncaught, the dataset."""

    def __init__(self, file: Path, line: int | None, message: str, kind: str = "") -> None:
        self.problem = Problem(file, line, message, error=True, kind=kind)
        super().__init__(str(self.problem))


def read_bytes(file: Path, limit: int = -1) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(limit)
    except OSError as error:
        raise LabelError(file, None, f"cannot be read ({error.strerror})") from None


def mentions(file: Path, pattern: bytes, within: int = -1) -> bool:
    """Whether an ASCII pattern occurs in a file's first bytes: enough to tell formats apart."""
    return bool(re.search(pattern, read_bytes(file, within).replace(b"\0", b"").lstrip(_BOMS)))


def read_text(file: Path) -> str:
    try:
        text = read_bytes(file).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
    else:
        if "\0" not in text:
            return text
        line = 1
    raise LabelError(file, line, "is UTF-16 or another encoding, not UTF-8; save it as UTF-8")


def read_lines(file: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    lines = enumerate(map(str.strip, read_text(file).splitlines()), 1)
    return [(line, text) for line, text in lines if text]


def read_cells(file: Path, delimiter: str = ",") -> Iterator[tuple[int, list[str]]]:
    """The rows of a CSV file that are not blank, stripped, with their line numbers."""
    text = io.StringIO(read_text(file), newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise LabelError(file, reader.line_num, f"is not CSV ({error}); save it again") from None


def number(value: object, what: str, file: Path, line: int | None) -> float:
    """A finite number, from a number or from text, which may have a decimal comma."""
    if isinstance(value, str) and "," in value:
        if _THOUSANDS.fullmatch(value.strip()):
            raise LabelError(file, line, f"{what} {value} has two readings; write it with no comma")
        value = value.replace(",", ".") if value.count(",") == 1 else value
    try:
        result = float(value)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        result = math.nan
    if not math.isfinite(result):
        found = "missing" if value in (None, "") else f"{value!r:.40}"
        raise LabelError(file, line, f"{what} is {found}; give a number")
    return result


def read_json(file: Path, hook: _Hook | None = None) -> Any:
    return parse_json(read_bytes(file), file, None, hook)


def parse_json(text: str | bytes, file: Path, line: int | None, hook: _Hook | None = None) -> Any:
    try:
        return json.loads(text, object_hook=hook)
    except json.JSONDecodeError as error:
        cause = f"is not JSON ({error.msg}); save it again"
        raise LabelError(file, line or error.lineno, cause) from None
    except ValueError, RecursionError:
        raise LabelError(file, line, "is not JSON in UTF-8; save it again as that") from None


def mapping(value: object) -> dict[str, Any]:
    """`value` if it is a JSON object, or else an empty one."""
    return value if isinstance(value, dict) else {}


def objects(value: object, what: str, file: Path, line: int | None = None) -> list[dict[str, Any]]:
    """`value`, which must be a list of JSON objects."""
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise LabelError(file, line, f"has no list of {what}; save it again from its tool")
    return value


def numbers(record: object, keys: str, title: str, file: Path) -> list[float]:
    """The numbers in a JSON object under `keys`, which have spaces between."""
    fields = mapping(record)
    return [number(fields.get(key), f'"{key}" of {title}', file, None) for key in keys.split()]


def coordinates(points: object, title: str, file: Path) -> list[float]:
    """x, y, x, y, ... from a JSON list of pairs."""
    if not (points and isinstance(points, list)) or any(
        not isinstance(point, list) or len(point) != 2 for point in points
    ):
        raise LabelError(file, None, f'{title} has no "points" of x and y; draw it again')
    return [number(v, f"a point of {title}", file, None) for point in points for v in point]


class _NumberingBuilder(TreeBuilder):
    expat: Any

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        return super().start(tag, attributes | {" line": str(self.expat.CurrentLineNumber)})


def read_xml(file: Path) -> Element:
    """The root of an XML file. Entities are refused, since a few can expand to gigabytes."""
    builder = _NumberingBuilder()
    parser = DefusedXMLParser(target=builder)
    builder.expat = expat = parser.parser
    try:
        parser.feed(read_bytes(file).lstrip())
        root: Element = parser.close()
    except DefusedXmlException:
        cause = "declares XML entities, and the limit is none; save it with no DOCTYPE"
        raise LabelError(file, expat.CurrentLineNumber, cause) from None
    except (ParseError, ValueError, LookupError) as error:
        cause = f"is not readable XML ({str(error).partition(': line')[0]}); fix it, in UTF-8"
        raise LabelError(file, expat.CurrentLineNumber, cause) from None
    finally:
        del builder.expat  # a cycle would keep each file's parser until the next collection
    return root


def line_of(element: Element) -> int:
    """Where an element of `read_xml` starts."""
    return int(element.attrib[" line"])
