"""LabelMe, CVAT and TensorFlow's CSV."""

import pytest

from labelsets import CAT, DOG, IMAGE, contents, lay_out
from lookonce.datasets import open_dataset
from lookonce.errors import DatasetError

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
ROW = "a.png,200,100,cat,20,10,60,50\n"


def test_labelme_shapes_give_their_extent(tmp_path):
    shapes = [
        {"label": "cat", "points": [[40, 30], [52, 46]], "shape_type": "circle"},
        {"label": "dog", "points": [[100, 20], [120, 20], [110, 50]], "group_id": 0},
        {"label": "dog", "points": [[160, 90], [180, 90], [170, 50]], "group_id": 0},
        {"label": "cat", "points": [[60, 10], [20, 50]], "shape_type": "rectangle", "group_id": 0},
        {"label": "nose", "points": [[5, 5]], "shape_type": "point"},
    ]
    content = {"shapes": shapes, "imagePath": "..\\old\\a.jpg"}
    dataset = open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "a.json": content, "new.png": IMAGE}))
    assert contents(dataset) == {"a.png": [CAT, DOG, CAT]}
    assert "shape 5 is a point" in dataset.problems[0].message
    assert "new.png: has no label file, so it is not used" in str(dataset.problems[-1])


def test_cvat_shapes_subsets_and_order(tmp_path):
    xml = """<annotations><meta><project><labels>
        <label><name>dog</name></label><label><name>day</name><type>tag</type></label>
        <label><name>cat</name></label></labels></project></meta>
      <image name="a.png" subset="Train" width="200" height="100"><tag label="day"/>
        <box label="dog" xtl="105" ytl="15" xbr="175" ybr="95" rotation="90"/>
        <ellipse label="dog" cx="140" cy="55" rx="40" ry="35"/>
        <polygon label="cat" points="20,10;60,10;40,50"/>
        <mask label="cat" left="20" top="10" width="40" height="40" rle="1, 2"/>
        <polyline label="cat" points="1,1;9,9"/></image>
      <image name="a.png" subset="Validation" width="200" height="100"/></annotations>"""
    files = {"images/Train/a.png": IMAGE, "images/Validation/a.png": IMAGE, "annotations.xml": xml}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert dataset.classes == ("dog", "cat")
    assert contents(dataset) == {"a.png": [DOG, DOG, CAT, CAT]}
    assert dataset.splits["val"][0].path.parent.name == "Validation"
    assert dataset.problems[0].line == 9


def test_cvat_video_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="export it as CVAT for images"):
        open_dataset(lay_out(tmp_path, {"annotations.xml": "<annotations><track/></annotations>"}))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n") + ",,,,,,,\r\n",
        (HEADER + ROW).replace(",", ";").replace("20;", "20,0;"),
        "My labels\n\n" + (HEADER.upper() + ROW).replace(",", ", ") + HEADER,
        ",filename,cell_type,xmin,xmax,ymin,ymax\n0,a.png,cat,20,60,10,50",
        'label\tx_min\ty_min\tx_max\ty_max\timage\tnote\n"cat"\t20\t10\t60\t50\ta.png\tok',
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    dataset = open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "labels.csv": text}) / "labels.csv")
    assert (contents(dataset), dataset.problems) == ({"a.png": [CAT]}, [])


def test_csv_rows_with_no_box_and_with_a_bad_one(tmp_path):
    text = HEADER + ROW + "b.png,200,100,,,,,\nc.png,200,100,cat,20,5,10,60,50\n"
    files = {f"{stem}.png": IMAGE for stem in "abc"}
    dataset = open_dataset(lay_out(tmp_path, files | {"labels.csv": text}))
    assert contents(dataset) == {"a.png": [CAT], "b.png": []}
    assert [(problem.line, problem.error) for problem in dataset.problems] == [(4, True)]


def test_csv_with_no_header_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="has no header"):
        open_dataset(lay_out(tmp_path, {"labels.csv": ROW}) / "labels.csv")
