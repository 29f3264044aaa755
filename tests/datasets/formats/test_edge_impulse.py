from labelsets import CAT, IMAGE, contents, labels_in, lay_out
from lookonce.datasets import open_dataset


def test_an_export_that_states_its_boxes_three_times(tmp_path):
    [(name, labels)] = labels_in("edge-impulse", "a.png", [CAT]).items()
    boxes = {"boundingBoxes": labels["boundingBoxes"]["a.png"], "category": "testing"}
    files = {
        f"testing/{name}": labels,
        "testing/info.labels": {"files": [boxes | {"path": "a.png"}]},
    }
    files |= {"info.labels": {"files": [boxes | {"path": "testing/a.png"}]}, "testing/a.png": IMAGE}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert (contents(dataset, "test"), dataset.problems) == ({"a.png": [CAT]}, [])
