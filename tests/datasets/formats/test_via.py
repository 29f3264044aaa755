import csv
import json

import pytest

from labelsets import CAT, DOG, IMAGE, contents, lay_out, via_region
from lookonce.datasets import open_dataset
from lookonce.errors import DatasetError

RECT = {"x": 20, "y": 10, "width": 40, "height": 40}
REGIONS = [
    via_region("circle", {"Class": "cat", "name": "Tom"}, cx=40, cy=30, r=20),
    via_region("ellipse", {"Class": {"dog": True}}, cx=140, cy=55, rx=35, ry=40, theta=1.5708),
    via_region("polygon", {"Class": "cat"}, all_points_x=[20, 60, 40], all_points_y=[10, 10, 50]),
    via_region("point", {"Class": "ear"}, cx=1, cy=1),
]


@pytest.mark.parametrize("layout", ["version 1", "version 2", "project", "csv"])
def test_layouts_and_shapes(tmp_path, layout):
    regions = dict(enumerate(REGIONS)) if layout == "version 1" else REGIONS
    images = {
        "a": {"filename": "a.png", "regions": regions},
        "b": {"filename": "b.png", "regions": []},
    }
    lay_out(tmp_path, {"a.png": IMAGE, "b.png": IMAGE})
    if layout == "csv":
        rows = [["a.png", *map(json.dumps, region.values())] for region in REGIONS]
        header = ["#filename", "region_shape_attributes", "region_attributes"]
        with (tmp_path / "via.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows, ["b.png", "{}", "{}"]])
    else:
        lay_out(
            tmp_path, {"via.json": {"_via_img_metadata": images} if layout == "project" else images}
        )
    dataset = open_dataset(tmp_path)
    assert contents(dataset) == {"a.png": [CAT, DOG, CAT], "b.png": []}
    assert [problem.kind for problem in dataset.problems] == ["no area", ""]


def test_which_attribute_is_the_class(tmp_path):
    def classes(attributes):
        images = [{"filename": "a.png", "regions": [via_region("rect", attributes, **RECT)]}]
        return open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "via.json": images})).classes

    assert classes({}) == ("object",)
    assert classes({"animal": "cat", "note": ""}) == ("cat",)
    with pytest.raises(DatasetError, match="animal or colour"):
        classes({"animal": "cat", "colour": "red"})
