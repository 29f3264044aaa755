from labelsets import found_of, sample_of
from lookonce.metrics.error_analysis import judge


def test_one_of_each_kind():
    a, b, c, d, e, nowhere = ((x, 0, x + 10, 10) for x in range(0, 120, 20))
    sample = sample_of([a, b, c, d, e], difficult=[4])
    rows = [(a, 0.8, 0), (a, 0.9, 0), (b, 0.7, 1), ((40, 0, 43, 10), 0.6, 0), (nowhere, 0.5, 1)]
    verdict = judge(sample, found_of([*rows, (e, 0.4, 0), (d, 0.2, 0)]), threshold=0.3)
    kinds = ["correct", "duplicate", "wrong class", "loose box", "background", "ignored"]
    assert (verdict.kinds, verdict.missed) == (kinds, [3])
    assert verdict.mistakes == dict.fromkeys(["missed", *kinds[1:5]], 1)
    assert verdict.confusion == {(0, 0): 1, (0, 1): 1, (0, None): 2, (None, 0): 2, (None, 1): 1}


def test_nothing_to_find_or_nothing_found():
    box = (0, 0, 10, 10)
    assert judge(sample_of([]), found_of([(box, 1, 0)]), 0.5).mistakes == {"background": 1}
    assert judge(sample_of([box]), found_of([]), 0.5).mistakes == {"missed": 1}
    assert not judge(sample_of([]), found_of([]), 0.5).mistakes
