import pytest

from labelsets import CAT, DOG, IMAGE, contents, lay_out
from lookonce.datasets import open_dataset
from toys import voc_xml

BOX = "<bndbox><xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>50</ymax></bndbox>"
PART = f"<part><name>head</name>{BOX.replace('60', '30')}</part>"


def with_object(root, inner):
    xml = f"<annotation>\n<object>\n{inner}</object></annotation>"
    files = {"a.png": IMAGE, "a.xml": xml, "b.png": IMAGE, "b.xml": voc_xml([DOG])}
    return open_dataset(lay_out(root, files))


def year(folder, stems, **lists):
    files = {f"{folder}/ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    for stem in stems:
        files[f"{folder}/JPEGImages/{stem}.jpg"] = IMAGE
        files[f"{folder}/Annotations/{stem}.xml"] = voc_xml([CAT])
    return files


def stems(dataset):
    return {name: "".join(s.path.stem for s in samples) for name, samples in dataset.splits.items()}


@pytest.mark.parametrize(
    ("inner", "box"),
    [
        (f"{PART}<name> cat\n</name>{BOX}{PART}", CAT[1]),
        ("<name>cat</name>" + BOX.replace("21", "21.5"), (20.5, 10, 60, 50)),
        ("<name>cat</name>" + BOX.replace("21", "0"), (0, 10, 60, 50)),
        (
            "<bndbox><xmax>60</xmax><xmin>21</xmin><ymax>50</ymax><ymin>11</ymin></bndbox>"
            "<name>cat</name>",
            CAT[1],
        ),
    ],
)
def test_an_objects_own_box_is_read_by_tag(tmp_path, inner, box):
    dataset = with_object(tmp_path, inner)
    assert (contents(dataset)["a.png"], dataset.problems) == ([("cat", box)], [])
    assert dataset.classes == ("cat", "dog")


@pytest.mark.parametrize(("tag", "flag"), [("", False), ("<difficult>1</difficult>", True)])
def test_difficult(tmp_path, tag, flag):
    sample = with_object(tmp_path, f"<name>cat</name>{tag}{BOX}").splits["train"][0]
    assert sample.difficult.tolist() == [flag]


@pytest.mark.parametrize(
    ("inner", "line", "cause", "error"),
    [
        ("<name>cat</name>" + BOX.replace("60", "21"), 3, "no size", False),
        ("<name>cat</name>" + BOX.replace("60", ""), 3, "<xmax> is missing", True),
        ("<name>cat</name>" + BOX.replace("60", "1,060"), 3, "two readings", True),
        ("<name>cat</name>", 2, "no <bndbox>", True),
        (BOX, 3, "no class", True),
        ("<name>cat & dog</name>", 3, "not readable XML", True),
    ],
)
def test_problems_name_their_line(tmp_path, inner, line, cause, error):
    dataset = with_object(tmp_path, inner)
    [problem] = dataset.problems
    assert (problem.file.name, problem.line, problem.error) == ("a.xml", line, error)
    assert cause in problem.message
    assert ("a.png" in contents(dataset)) != error


def test_a_whole_devkit(tmp_path):
    files = year("VOC2007", "abc", train="a", val="b", trainval="a\nb", test="c", train_val="b -1")
    files |= year("VOC2012", "de", trainval="\ufeffd\r\n\r\ne.jpg", cat_test="d 1")
    dataset = open_dataset(lay_out(tmp_path, files))
    assert (stems(dataset), dataset.problems) == ({"train": "ade", "val": "b", "test": "c"}, [])
    assert stems(open_dataset(tmp_path / "VOC2007/Annotations"))["val"] == "b"


def test_lists_and_files_that_disagree_are_reported(tmp_path):
    dataset = open_dataset(lay_out(tmp_path, year("set", "ab", train="a\nz")))
    assert (stems(dataset), dataset.left_out) == ({"train": "a"}, {"train": 1})
    assert [(p.line, p.error) for p in dataset.problems] == [(2, True), (None, False)]


def test_splits_in_folders_of_their_own(tmp_path):
    files = {}
    for folder, objects in (("train", [CAT]), ("valid", [DOG]), ("test", [])):
        files |= {f"{folder}/1.png": IMAGE, f"{folder}/1.xml": voc_xml(objects)}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert [contents(dataset, split)["1.png"] for split in dataset.splits] == [[CAT], [DOG], []]


def test_the_stated_name_is_the_last_resort(tmp_path):
    def naming(image, objects):
        return voc_xml(objects).replace("<size>", f"<filename>{image}</filename><size>")

    files = dict.fromkeys(["a.png", "b.png", "c.png", "c.jpg"], IMAGE)
    files |= {"a.xml": naming("b.png", [CAT]), "renamed.xml": naming("b.png", [DOG])}
    files |= {"c.xml": naming("c.png", []), "stale.xml": naming("a.png", [DOG])}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert contents(dataset) == {"a.png": [CAT], "b.png": [DOG], "c.png": []}
    assert [(p.file.name, p.error) for p in dataset.problems] == [
        ("stale.xml", True),
        ("c.jpg", False),
    ]


WIDE = "<bndbox><xmin>15</xmin><ymin>10</ymin><xmax>65</xmax><ymax>50</ymax></bndbox>"
POINTS = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x in (15, 65) for y in (10, 50))


@pytest.mark.parametrize(
    "inner",
    [
        "<robndbox><cx>40</cx><cy>30</cy><w>50</w><h>40</h><angle>1.570796</angle></robndbox>",
        WIDE
        + "<attributes><attribute><name>rotation</name>"
        + "<value>90.0</value></attribute></attributes>",
        f"<polygon>{POINTS}</polygon><attributes>a=1, rotation=90.0</attributes>",
        "<angle>9</angle><robndbox><x_a>20</x_a><y_a>5</y_a><x_b>60</x_b><y_b>9</y_b>"
        "<x_c>30</x_c><y_c>55</y_c></robndbox>",
    ],
)
def test_a_rotated_box_gives_its_upright_extent(tmp_path, inner):
    dataset = with_object(tmp_path, f"<name>cat</name>{inner}")
    assert contents(dataset)["a.png"] == [("cat", (20, 5, 60, 55))]


def test_an_angle_of_no_known_unit_is_named(tmp_path):
    [problem] = with_object(tmp_path, f"<name>cat</name>{BOX}<angle>30</angle>").problems
    assert problem.error and "angle" in problem.message
