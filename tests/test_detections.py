import copy
import json
import pickle

import numpy as np
import pytest

from scenes import box, found

THREE = found([box(10, 10), box(20, 20), box(30, 30)], class_ids=[2, 0, 2], track_ids=[7, 8, 9])


def test_labels_compared_with_a_name_pick_objects():
    assert THREE[THREE.labels == "person"].track_ids.tolist() == [7, 9]
    assert THREE[THREE.labels != "person"].track_ids.tolist() == [8]
    assert len(THREE[(THREE.labels == "person") & (THREE.boxes[:, 0] > -10)]) == 1
    assert len(THREE[np.isin(THREE.labels, ["car", "dog"])]) == 1
    nothing = THREE[THREE.labels == "dog"]
    assert len(nothing) == len(nothing[nothing.labels != "dog"]) == 0


def test_labels_are_still_a_list():
    labels, plain = THREE.labels, ["person", "car", "person"]
    assert (labels == plain, plain == labels, labels != plain) == (True, True, False)
    assert labels != ["car"]
    assert (json.dumps(labels), repr(labels)) == (json.dumps(plain), repr(plain))
    assert ("car" in labels, labels.count("person"), labels.index("car")) == (True, 2, 1)
    assert sorted(labels + plain[1:2]) == ["car", "car", "person", "person"]
    assert (bool(labels), bool(THREE[:0].labels)) == (True, False)
    assert pickle.loads(pickle.dumps(labels)) == copy.deepcopy(labels) == plain


def test_track_ids_follow_their_rows():
    assert THREE[::-1].track_ids.tolist() == [9, 8, 7]
    assert THREE[1].to_json()[0]["track_id"] == 8
    untracked = found([box(10, 10)])[0]
    assert untracked.track_ids is None
    assert "track_id" not in untracked.to_json()[0]
    with pytest.raises(ValueError, match="as many track ids"):
        found([box(10, 10)], track_ids=[1, 2])
