from labelsets import CAT, IMAGE, contents, labels_in, lay_out
from lookonce.datasets import open_dataset


def test_labelimgs_file_an_image(tmp_path):
    files = {"broken.png": IMAGE, "broken.json": '[{"image": "broken.png", "verified": false, '}
    for stem, objects in (("test_1", [CAT]), ("b", [])):
        [labels] = labels_in("createml", f"{stem}.png", objects).values()
        files |= {f"{stem}.png": IMAGE, f"{stem}.json": labels}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert (contents(dataset), dataset.left_out) == (
        {"test_1.png": [CAT], "b.png": []},
        {"train": 1},
    )
