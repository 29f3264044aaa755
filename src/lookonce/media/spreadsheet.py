"""CSV files that a spreadsheet opens safely, written a few rows at a time."""

import csv
import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from lookonce.errors import LookonceError
from lookonce.files import write_whole

Row = Mapping[str, object]

# Without the mark, Excel reads UTF-8 in the machine's own code page.
_BYTE_ORDER_MARK = "\ufeff"
_FORMULA_STARTS = ("=", "+", "-", "@")


class Spreadsheet:
    """A CSV file with these `columns`. Threads may share one, and each `add` is whole on disk.

    It is made by the first `add`. A CSV file has no place for a signature, so an earlier file is
    taken for lookonce's own only if it has exactly these columns. Its rows are dropped, but for
    those that `keep` is true of.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        columns: Sequence[str],
        keep: Callable[[Row], object] = lambda row: False,
    ) -> None:
        self.path, self._columns, self._keep = Path(path), list(columns), keep
        self._lock = threading.Lock()
        self._begun, self._unwritten = False, b""
        if os.path.lexists(self.path) and not self._is_own():
            raise LookonceError(f"{path}: was not written by lookonce; choose another name")

    def add(self, rows: Iterable[Row], *, last: bool = True) -> None:
        """Append rows. A column that a row lacks, or holds None for, is left empty.

        Excel locks a file that it shows. Unless these rows are the `last`, they then wait.
        """
        text = _csv([_cell(row.get(column)) for column in self._columns] for row in rows)
        with self._lock:
            self._unwritten += text
            if not self._begun or (
                self._unwritten and not self.path.exists()
            ):  # it may be moved away
                self._begin()
            if self._unwritten:
                patience = nullcontext() if last else suppress(PermissionError)
                with patience, self.path.open("ab") as file:
                    file.write(self._unwritten)
                    self._unwritten = b""

    def _is_own(self) -> bool:
        if self.path.is_symlink() or not self.path.is_file():
            return False
        try:
            return next(self._rows(), None) == self._columns
        except csv.Error:
            return False

    def _rows(self) -> Iterator[list[str]]:
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            yield from csv.reader(file)

    def _begin(self) -> None:
        earlier = list(self._rows())[1:] if self.path.exists() else []
        kept = [row for row in earlier if self._keep(dict(zip(self._columns, row, strict=False)))]
        write_whole(self.path, _BYTE_ORDER_MARK.encode() + _csv([self._columns, *kept]))
        self._begun = True


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that makes it text."""
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")
