from labelsets import CAT, IMAGE, contents, lay_out
from lookonce.datasets import open_dataset


def test_the_benchmarks_own_layout(tmp_path):
    rows = (
        "traffic cat 0 0 -1 20 10 60 50 1 1 1 1 1 1 0 0.9\nDontCare -1 -1 -10 1 1 9 9" + " -1" * 7
    )
    files = {f"training/image_{camera}/{n}.png": IMAGE for camera in (2, 3) for n in (0, 1)}
    files |= {
        "training/label_2/0.txt": rows,
        "training/label_2/1.txt": "",
        "testing/image_2/0.png": IMAGE,
    }
    files |= {f"training/calib/{n}.txt": "P0: 700 0 80 0 0 700 60 0 0 0 1 0" for n in (0, 1)}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert contents(dataset) == {"0.png": [("traffic cat", CAT[1])], "1.png": []}
    assert {sample.path.parent.name for sample in dataset.split("train")} == {"image_2"}
    assert list(dataset.splits) == ["train"] and not any(p.error for p in dataset.problems)
