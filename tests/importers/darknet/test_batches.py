import numpy as np
import pytest

from darknet_toys import DETECTION, REGION, YOLO, random_images, write_model
from lookonce.importers.opening import from_graph, open_model
from lookonce.quantisation.int8 import to_int8


@pytest.mark.parametrize(
    ("text", "int8"), [(YOLO, False), (REGION, False), (DETECTION, False), (YOLO, True)]
)
def test_a_batch_gives_what_its_images_give_alone(tmp_path, text, int8):
    model = open_model(write_model(tmp_path, text), threads=1)
    images = [random_images(64, 48, seed) for seed in range(3)]
    model = from_graph(to_int8(model.graph, images), "int8", 1) if int8 else model
    names = ["boxes", "scores", "objectness", "head_0"]
    together = model.run_batch(np.concatenate(images), names)
    for index, image in enumerate(images):
        for batch, alone in zip(together, model.run(image, names), strict=True):
            np.testing.assert_allclose(batch[index], alone, rtol=1e-4, atol=1e-4)
