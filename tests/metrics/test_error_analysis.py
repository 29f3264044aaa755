from collections import Counter

import numpy as np
import pytest

from labelsets import found_of, sample_of
from lookonce.metrics.error_analysis import analyse_errors


def test_one_of_each_kind():
    a, b, c, d, e, nowhere = ((x, 0, x + 10, 10) for x in range(0, 120, 20))
    sample = sample_of([a, b, c, d, e], difficult=[4])
    rows = [(a, 0.8, 0), (a, 0.9, 0), (b, 0.7, 1), ((40, 0, 43, 10), 0.6, 0), (nowhere, 0.5, 1)]
    errors = analyse_errors(sample, found_of([*rows, (e, 0.4, 0), (d, 0.2, 0)]), threshold=0.3)
    kinds = ["correct", "duplicate", "wrong class", "loose box", "background", "ignored"]
    assert (errors.kinds, errors.missed) == (kinds, [3])
    assert errors.counts == dict.fromkeys(["missed", *kinds[1:5]], 1)
    assert errors.confusion == dict.fromkeys(
        [
            (0, 0),
            (0, 1),
            (0, "loose box"),
            (0, "missed"),
            ("duplicate", 0),
            ("loose box", 0),
            ("background", 1),
        ],
        1,
    )


def test_nothing_to_find_or_nothing_found():
    box = (0, 0, 10, 10)
    assert analyse_errors(sample_of([]), found_of([(box, 1, 0)]), 0.5).counts == {"background": 1}
    assert analyse_errors(sample_of([box]), found_of([]), 0.5).counts == {"missed": 1}
    assert not analyse_errors(sample_of([]), found_of([]), 0.5).counts


@pytest.mark.parametrize("seed", range(20))
def test_the_confusion_matrix_adds_up_to_the_errors_by_kind(seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 4, (20, 2)) * 3
    boxes, class_ids = np.hstack([corners, corners + 10]), rng.integers(0, 2, 20)
    sample = sample_of(boxes[:8], class_ids[:8].tolist(), difficult=[0])
    rows = list(zip(boxes[8:], rng.random(12), class_ids[8:], strict=True))
    errors, summed = analyse_errors(sample, found_of(rows), rng.random()), Counter()
    for (truth, detected), count in errors.confusion.items():
        if isinstance(truth, str):
            summed[truth] += count
        elif detected not in (truth, "loose box"):
            summed["missed" if detected == "missed" else "wrong class"] += count
    assert summed == errors.counts
