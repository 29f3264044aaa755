import numpy as np
import onnx.parser
import pytest

from lookonce.boxes import nms
from lookonce.runtime.nms import GRAPH, nms_by_class

TEXT = """
<ir_version: 7, opset_import: ["": 13]>
nms (float[1, K, 4] boxes, float[1, C, K] scores, int64[1] limit, float[1] iou, float[1] conf)
    => (int64[N, 3] kept) {
    kept = NonMaxSuppression (boxes, scores, limit, iou, conf)
}"""


def test_the_file_is_this_text():
    assert onnx.printer.to_text(onnx.load(GRAPH)) == onnx.printer.to_text(
        onnx.parser.parse_model(TEXT)
    )


@pytest.mark.parametrize("iou", [0, 1 / 3, 0.5, 1])
@pytest.mark.parametrize("seed", range(5))
def test_it_keeps_what_the_textbook_keeps_even_among_ties(seed, iou):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 6, (200, 2))
    boxes = np.hstack([corners, corners + random.integers(1, 4, (200, 2))]) * random.uniform(1, 99)
    boxes, scores = boxes.astype(np.float32), random.integers(0, 9, (3, 200)) / np.float32(8)
    class_ids, rows = nms_by_class(boxes, scores.astype(np.float32), 0.25, iou)
    for class_id, own in enumerate(scores):
        assert rows[class_ids == class_id].tolist() == nms(boxes, own, None, 0.25, iou).tolist()
