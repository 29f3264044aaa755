import pytest

from labelsets import CAT, DOG, IMAGE, contents, lay_out
from lookonce.datasets import open_dataset
from lookonce.errors import DatasetError


def test_cvat_shapes_subsets_and_order(tmp_path):
    xml = """<annotations><meta><project><labels>
        <label><name>dog</name></label><label><name>day</name><type>tag</type></label>
        <label><name>cat</name></label><label><name>ear</name><parent>cat</parent></label></labels></project></meta>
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
