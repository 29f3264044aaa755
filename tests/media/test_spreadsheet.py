import csv
from pathlib import Path
from unittest.mock import Mock

import pytest

from lookonce import LookonceError
from lookonce.media.spreadsheet import Spreadsheet


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1"]
    plain = ['a,"b"\nc', "문", "a=b"]
    sheet = Spreadsheet(tmp_path / "a.csv", ["text", "number", "none"])
    sheet.add({"text": text, "number": -1.5} for text in [*formulas, *plain, "\udcff"])
    texts = [*(f"'{each}" for each in formulas), *plain, "\\udcff"]
    assert rows_of(sheet.path)[1:] == [[text, "-1.5", ""] for text in texts]
    assert sheet.path.read_bytes().startswith(b"\xef\xbb\xbftext,number,none\r\n")


def test_a_rerun_keeps_the_chosen_rows_and_touches_nothing_until_it_adds(tmp_path):
    path = tmp_path / "a.csv"
    Spreadsheet(path, ["a", "b"]).add([{"a": "=1", "b": "keep"}, {"a": 2}])
    again = Spreadsheet(path, ["a", "b"], keep=lambda row: row["b"])
    assert len(rows_of(path)) == 3
    again.add([{"a": 3}])
    assert rows_of(path) == [["a", "b"], ["'=1", "keep"], ["3", ""]]
    path.rename(tmp_path / "yesterday.csv")
    again.add([{"a": 4}])
    assert rows_of(path) == [["a", "b"], ["4", ""]]


@pytest.mark.parametrize(
    "content", [b"", b"a,b,notes\r\n1,2,mine\r\n", b"\xff\0" * 99_999], ids=len
)
def test_another_file_is_spared(tmp_path, content):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(LookonceError, match="was not written by lookonce"):
        Spreadsheet(path, ["a", "b"])
    assert path.read_bytes() == content


def test_rows_wait_while_another_program_locks_the_file(tmp_path, monkeypatch):
    sheet = Spreadsheet(tmp_path / "a.csv", ["a"])
    sheet.add([{"a": 1}])
    with monkeypatch.context() as locked:
        locked.setattr(Path, "open", Mock(side_effect=PermissionError))
        sheet.add([{"a": 2}], last=False)
        with pytest.raises(PermissionError):
            sheet.add([{"a": 3}])
    sheet.add([], last=False)
    assert rows_of(sheet.path) == [["a"], ["1"], ["2"], ["3"]]
