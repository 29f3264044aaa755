import pytest

from lookonce.class_names import COCO_NAMES, NamesError, match_names, read_names

NAMES = ("cat", "traffic light", "café")


@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize(
    "text",
    [
        "\ufeffcat \r\ntraffic light\r\ncafé\r\n\r\n",
        "\ncat\r\r\ntraffic  light\r\r\ncafe\u0301",
        "cat\rtraffic\tlight\rcafé",
    ],
)
def test_names_as_people_save_them(tmp_path, text, count):
    (tmp_path / "x.names").write_bytes(text.encode())
    assert read_names(tmp_path / "x.names", count) == NAMES


def test_a_blank_line_is_refused_unless_the_count_settles_it(tmp_path):
    (path := tmp_path / "x.names").write_text("a\nb\n\nc")
    assert read_names(path, 3) == ("a", "b", "c")
    with pytest.raises(NamesError, match=r"x\.names:3: is blank"):
        read_names(path)
    with pytest.raises(NamesError, match="has 3 names, and the model has 4 classes"):
        read_names(path, 4)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(tmp_path, encoding):
    (tmp_path / "x.names").write_text("café", encoding)
    with pytest.raises(NamesError, match="save it as UTF-8"):
        read_names(tmp_path / "x.names")


def test_all_of_vocs_classes_are_among_cocos():
    voc = (
        "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
        "person pottedplant sheep sofa train tvmonitor"
    )
    positions = [4, 1, 14, 8, 39, 5, 2, 15, 56, 19, 60, 16, 17, 3, 0, 58, 18, 57, 6, 62]
    assert match_names(voc.split(), COCO_NAMES) == positions
    back = match_names(COCO_NAMES, voc.split())
    assert [back[position] for position in positions] == list(range(20))
    assert back.count(None) == 60


def test_both_spellings_in_one_list_are_two_classes():
    assert match_names(["couch", "sofa"], ["sofa"]) == [None, 0]
    assert match_names(["sofa"], ["couch", "sofa"]) == [1]
