"""Darknet's `.cfg`, as sections that know their lines."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lookonce.errors import ModelError
from lookonce.importers.darknet.options import changes_nothing

MAX_TEXT_BYTES = 1_000_000

_ALIASES = {"network": "net", "conv": "convolutional", "conn": "connected", "max": "maxpool"}
_QUOTED_LETTERS = 60


class Option(NamedTuple):
    value: str
    line: int


@dataclass
class Section:
    """One `[kind]` and its options. It remembers which were read, so none is lost unseen."""

    path: Path
    line: int
    kind: str
    options: dict[str, Option] = field(default_factory=dict)
    _read: set[str] = field(default_factory=set)

    def error(self, key: str | None, cause: str) -> ModelError:
        """An error that quotes the line of `key`, or the section's own if it has no such key."""
        quote, line = f"[{self.kind}]", self.line
        if key in self.options:
            value, line = self.options[key]
            quote += f" {key}={value}"
        return ModelError(f"{self.path}, line {line}: {quote[:_QUOTED_LETTERS]} {cause}")

    def word(self, key: str, default: str) -> str:
        self._read.add(key)
        return self.options[key].value if key in self.options else default

    def numbers[Number: (int, float)](
        self, key: str, kind: Callable[[str], Number]
    ) -> list[Number]:
        """A list with commas, which must be there. As in Darknet, a comment may follow it."""
        if key not in self.options:
            raise self.error(None, f"has no {key}=; add it")
        text = self.word(key, "").partition("#")[0].partition(";")[0]
        try:
            values = [kind(each) for each in text.removesuffix(",").split(",")]
            if all(map(math.isfinite, values)):
                return values
        except ValueError, OverflowError:
            pass
        raise self.error(key, f"is not made of {'whole ' * (kind is int)}numbers; correct it")

    def number[Number: (int, float)](
        self, key: str, default: Number, least: float = 1, most: float = 2**31
    ) -> Number:
        """One number, of the type of `default`."""
        values = self.numbers(key, type(default)) if key in self.options else [default]
        if len(values) > 1 or not least <= values[0] <= most:
            span = f"from {least} to {most}" if most < 2**31 else f"of {least} or more"
            fault = "is not supported" if key in self.options else f"has no {key}="
            wanted = f"one number {span}" if least < most else f"{key}={least}"
            raise self.error(key, f"{fault}; lookonce needs {wanted}")
        return values[0]

    def flag(self, key: str) -> bool:
        return self.number(key, 0, least=0) > 0

    def refuse_unread(self) -> None:
        """Refuse any option that was not read, unless it is known to leave the output alone."""
        for key, option in self.options.items():
            if key not in self._read and not changes_nothing(self.kind, key, option.value):
                raise self.error(
                    key,
                    "is not supported, and could change the output; "
                    "remove the line only if the model does not depend on it",
                )


def read_cfg(path: Path) -> list[Section]:
    """The sections in order, `[net]` first. Of two options with one key, the first holds."""
    sections: list[Section] = []
    for number, line in enumerate(_lines(path), 1):
        text = "".join(line.split())
        if not text or text[0] in "#;":
            continue
        key, equals, value = text.partition("=")
        if text[0] == "[" and text[-1] == "]":
            sections.append(Section(path, number, _ALIASES.get(text[1:-1], text[1:-1])))
        elif sections and equals:
            sections[-1].options.setdefault(key, Option(value, number))
        else:
            raise ModelError(
                f"{path}, line {number}: {text[:_QUOTED_LETTERS]!a} is neither a [section] nor a "
                "key=value within one; give a Darknet cfg, saved as UTF-8"
            )
    if not sections or sections[0].kind != "net":
        raise ModelError(f"{path}: does not start with [net]; give a Darknet cfg")
    return sections


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ModelError(f"{path}: is over {MAX_TEXT_BYTES:,} bytes; give Darknet's text file")
        # Comments are often in some local encoding, and nothing else has any but ASCII letters.
        return path.read_text("utf-8-sig", "replace").split("\n")
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}; check the path") from None
