from fractions import Fraction

import numpy as np
import pytest

from labelsets import found_of, sample_of
from lookonce.metrics import voc
from lookonce.metrics.evaluation import score

A, B, FAR = (0, 0, 10, 10), (20, 0, 30, 10), (90, 90, 99, 99)


def curve(hits, truths):
    return voc.Curve(np.linspace(0.9, 0.1, len(hits)), np.array(hits, bool), truths)


def test_worked_average_precision():
    # Precision at the three hits is 1, 2/3 and 3/5, and recall 1/4, 1/2 and 3/4.
    worked = curve([1, 0, 1, 0, 1], truths=4)
    assert worked.area_ap() == pytest.approx((1 + 2 / 3 + 3 / 5) / 4)
    assert worked.eleven_point_ap() == pytest.approx((3 * 1 + 3 * 2 / 3 + 2 * 3 / 5) / 11)


def test_a_recall_of_exactly_three_tenths_counts():
    assert curve([1, 1, 1], truths=10).eleven_point_ap() == pytest.approx(4 / 11)


@pytest.mark.parametrize(
    ("sample", "boxes", "hits", "ignored"),
    [
        (sample_of([A]), [(0, 0, 10, 5)], [1], [0]),
        (sample_of([A]), [(0, 0, 10, 4.99)], [0], [0]),
        (sample_of([A], [1]), [A], [0], [0]),
        (sample_of([A, (0, 0, 10, 12)]), [A, A], [1, 0], [0, 0]),
        (sample_of([A, (0, 0, 10, 12)], difficult=[0]), [A, A], [0, 0], [1, 1]),
        (sample_of([(0, 0, 80, 80), A], crowd=[0]), [A, B, FAR], [1, 0, 0], [0, 1, 0]),
        (sample_of([]), [A], [0], [0]),
    ],
    ids=["half", "under half", "class", "no second choice", "difficult", "crowd", "empty"],
)
def test_matching(sample, boxes, hits, ignored):
    found = found_of([(box, 0.9 - rank / 10, 0) for rank, box in enumerate(boxes)])
    assert [each.tolist() for each in voc.match(sample, found)] == [hits, ignored]


def test_the_best_threshold_lies_between_scores():
    assert voc.best_threshold([curve([1, 1, 0, 0, 1], 3)]) == pytest.approx((0.6, 0.8))
    assert voc.best_threshold([curve([0], 3)]) is None
    tied = voc.Curve(np.array([0.8, 0.8, 0.8]), np.array([True, False, False]), 1)
    assert voc.best_threshold([tied]) == pytest.approx((0.4, 0.5))


def devkit(truths, detections):
    """Both APs of one class by the kit's rules, on its own 1-based, inclusive boxes.

    truths: (image, box, difficult). detections: (image, box, score).
    """

    def area(x1, y1, x2, y2):
        return max(x2 - x1 + 1, 0) * max(y2 - y1 + 1, 0)

    wanted = sum(not difficult for _, _, difficult in truths)
    taken, counted, points = set(), 0, []
    for image, box, _ in sorted(detections, key=lambda detection: -detection[2]):
        best, choice = 0, None
        for index, (place, truth, _) in enumerate(truths):
            shared = area(
                *map(max, box[:2], truth[:2], strict=True),
                *map(min, box[2:], truth[2:], strict=True),
            )
            overlap = Fraction(shared, area(*box) + area(*truth) - shared)
            if place == image and overlap > best:
                best, choice = overlap, index
        if best >= Fraction(1, 2):
            if truths[choice][2]:
                continue
            taken.add(choice)
        counted += 1
        points.append((Fraction(len(taken), wanted), len(taken) / counted))

    def mean_best_precision(recalls):
        return np.mean([max((p for r, p in points if r >= x), default=0) for x in recalls])

    return {
        "voc07": mean_best_precision(Fraction(n, 10) for n in range(11)),
        "voc": mean_best_precision(Fraction(n + 1, wanted) for n in range(wanted)),
    }


@pytest.mark.parametrize("seed", range(20))
def test_random_cases_score_as_the_devkit(seed):
    random = np.random.default_rng(seed)

    def box():  # small and on a grid, so that ties and IoUs of exactly a half are common
        corner = random.integers(1, 5, 2)
        return [*corner.tolist(), *(corner + random.integers(2, 7, 2)).tolist()]

    def read(box):
        return box[0] - 1, box[1] - 1, box[2], box[3]

    truths, detections, samples, found = ([], []), ([], []), [], []
    for image in range(20):
        objects = [(box(), random.integers(2), random.random() < 0.2) for _ in range(image % 5)]
        rows = [(box(), random.integers(1, 9) / 8, random.integers(2)) for _ in range(image % 7)]
        for each, class_id, difficult in objects:
            truths[class_id].append((image, each, difficult))
        for each, value, class_id in rows:
            detections[class_id].append((image, each, value))
        hard = [place for place, each in enumerate(objects) if each[2]]
        samples.append(sample_of([read(o[0]) for o in objects], [o[1] for o in objects], hard))
        found.append(found_of([(read(each), *rest) for each, *rest in rows]))
    for metric in ("voc", "voc07"):
        expected = [devkit(*each)[metric] for each in zip(truths, detections, strict=True)]
        scores = score(samples, found, ("cat", "dog"), metric)
        assert list(scores.per_class.values()) == pytest.approx(expected, abs=1e-12)
        assert scores.map == scores.map50 == pytest.approx(np.mean(expected))
