"""Results as tables, pictures and other libraries' types."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import supervision
from PIL import Image

import lookonce
from lookonce import Detections, Result

FOUND = Detections([[1.5, 2, 11, 22], [30, 0, 99, 9]], [0.75, 0.5], [1, 0], ("<b>cat", "dog"))
PIXELS = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)


def test_pandas_gets_a_row_an_object():
    table = Result("a.jpg", replace(FOUND, track_ids=[7, 8])).to_pandas()
    assert " ".join(table.columns) == "source label class_id score x1 y1 x2 y2 track_id"
    assert table.iloc[0].tolist() == ["a.jpg", "dog", 1, 0.75, 1.5, 2, 11, 22, 7]
    empty = FOUND[:0].to_pandas()
    assert empty.shape == (0, 7) and (empty.dtypes == FOUND.to_pandas().dtypes).all()


def test_supervision_draws_and_measures_a_copy():
    theirs = Result("a.jpg", replace(FOUND, track_ids=[7, 8])).to_supervision()
    assert theirs.area.tolist() == [190, 621] and theirs.tracker_id.tolist() == [7, 8]
    assert theirs[theirs.confidence > 0.6]["class_name"].tolist() == ["dog"]
    assert (supervision.BoxAnnotator().annotate(PIXELS.copy(), theirs) != PIXELS).any()
    theirs.xyxy += 1
    assert FOUND.boxes[0, 0] == 1.5 and len(FOUND[:0].to_supervision()) == 0


def test_crops_hold_every_pixel_that_a_box_touches():
    crops = Result(PIXELS, FOUND).crop()
    assert np.array_equal(crops[0], PIXELS[2:22, 1:11])
    assert np.array_equal(crops[1], PIXELS[:9, 30:])
    corner = Detections([[40, 30, 40, 30]], [1], [0], ("cat",))
    assert corner.crop(PIXELS)[0].size == (1, 1) and FOUND[:0].crop(PIXELS) == []


def test_a_result_shows_its_picture_and_its_table_with_names_as_text():
    markup = Result(PIXELS, FOUND)._repr_html_()
    assert "<td>&lt;b&gt;cat</td><td>0</td><td>0.50</td><td>30</td>" in markup
    picture = base64.b64decode(re.search(r"base64,([^\"]*)", markup)[1])
    assert Image.open(io.BytesIO(picture)).size == (40, 30)
    assert FOUND[[0] * 25]._repr_html_().endswith("And 5 more.</p>")
    assert "Nothing found" in FOUND[:0]._repr_html_()
    assert "&lt;gone&gt;.jpg: No such file" in Result("<gone>.jpg", FOUND)._repr_html_()


def test_tab_completion_sees_the_names_that_are_not_imported_yet():
    assert {"load", "train", "serve", "Detections", "__version__"} <= set(dir(lookonce))
