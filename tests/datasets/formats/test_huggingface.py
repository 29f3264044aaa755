import json

from labelsets import CAT, DOG, IMAGE, contents, lay_out
from lookonce.datasets import open_dataset


def test_records_and_lists_with_numbered_classes(tmp_path):
    rows = [
        {"file_name": "a.png", "objects": {"bbox": [[20, 10, 40, 40]], "categories": [10]}},
        {"file_name": "b.png", "objects": [{"bbox": [100, 20, 80, 70], "label": 2}]},
        {"file_name": "c.png", "objects": {"bbox": [], "category": []}},
        {"file_name": "d.png", "objects": {"bbox": [[1, 1, 9, 9]], "category": []}},
    ]
    files = {f"validation/{row['file_name']}": IMAGE for row in rows}
    files["validation/metadata.jsonl"] = "\n".join(map(json.dumps, rows))
    dataset = open_dataset(lay_out(tmp_path, files))
    assert dataset.classes == ("2", "10")
    assert contents(dataset, "val") == {
        "a.png": [("10", CAT[1])],
        "b.png": [("2", DOG[1])],
        "c.png": [],
    }
    assert [(problem.line, problem.error) for problem in dataset.problems] == [(4, True)]
