import re
from xml.etree import ElementTree

import pytest
from PIL import Image

from browsing import chromium_page
from labelsets import CAT, DOG, IMAGE, found_of, lay_out, sample_of
from lookonce import evaluate
from lookonce.views.curves import training_curves
from lookonce.views.report import write_report, write_scores
from toys import tile_picture, write_voc

HOSTILE = "</title><script>alert(1)</script>"
LOG = [
    {"images_seen": 100, "loss": {"box": 2.0, "<class>": 1.0}},
    {"images_seen": 200, "loss": {"box": 1.0, "<class>": float("nan")}},
    {"images_seen": 200, "val_map50": 0.5},
]


def test_the_page_in_a_browser(tmp_path):
    name, classes = "<img src=x>.png", (HOSTILE, "=1+1")
    lay_out(tmp_path, {name: IMAGE})
    samples = [sample_of([CAT[1], DOG[1]], [0, 1], path=tmp_path / name)]
    found = [found_of([(DOG[1], 0.9, 0), (CAT[1], 0.8, 0)], classes)]
    path = tmp_path / "report.html"
    write_report(path, samples, found, classes, title=HOSTILE, metric="coco", training_log=LOG)
    with chromium_page(viewport={"width": 390, "height": 800}) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        def rows(table):
            return [
                row.locator("td").all_inner_texts() for row in page.locator(f"{table} tr").all()
            ]

        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.title() == page.inner_text("h1") == HOSTILE
        assert page.locator("script, img").count() == 0
        assert page.locator(".tiles b").all_inner_texts()[:3] == ["25.0", "25.0", "0.4"]
        assert [row[-1] for row in rows("#errors")[1:]] == ["0", "0", "1", "0", "0"]
        assert [row[0] for row in rows("#classes")[1:]] == ["=1+1", HOSTILE]
        assert rows("#confusion")[1:] == [["1", "", "", "", "1"]] * 2 + [["", "", "", "", "0"]] * 4
        assert "Of the 1 with a wrong class, 1 lie between" in page.inner_text("#sums")
        assert page.inner_text(".worst figcaption") == f"{name}: 1 wrong class"
        assert page.locator(".worst rect").count() == 4
        assert page.locator(".chart").count() == 2 + 2 + 3
        assert rows("#reliability")[1:] == [
            ["0.8 to 0.9", "1", "80.0", "100.0"],
            ["0.9 to 1.0", "1", "90.0", "0.0"],
        ]
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert str(tmp_path) not in path.read_text()


@pytest.mark.parametrize(
    ("rows", "text"), [([], "could not be read"), ([(CAT[1], 0.9, 0)], "No image has an error")]
)
def test_no_detections_and_no_errors(tmp_path, rows, text):
    path = tmp_path / "report.html"
    write_report(path, [sample_of([CAT[1]])], [found_of(rows)], ("cat", "dog"), title="Pets")
    assert text in path.read_text() and "nan" not in path.read_text()


def test_many_classes_are_gathered(tmp_path):
    classes, path = tuple(f"kind {n}" for n in range(100)), tmp_path / "report.html"
    samples = [sample_of([CAT[1]], [n]) for n in range(100)]
    write_report(path, samples, [found_of([], classes)] * 100, classes, title="Many")
    assert path.read_text().count('scope="row"') == 35 and ">70</td>" in path.read_text()
    confused = [found_of([(CAT[1], 0.9, (n + 1) % 100)], classes) for n in range(100)]
    write_report(path, samples, confused, classes, title="Many")
    assert "--tint: var(--good)" not in path.read_text()


def test_classes_that_the_model_lacks_are_marked_and_not_ranked(tile_model, tmp_path):
    picture = Image.fromarray(tile_picture({(0, 0): 0}))
    objects = [("red", (0, 0, 32, 24)), ("blue", (64, 0, 96, 24)), ("zebra", (0, 48, 32, 72))]
    dataset = write_voc(tmp_path / "data", {"val": [(picture, objects)]})
    write_scores(path := tmp_path / "report.html", evaluate(dataset, tile_model, metric="voc"))
    with chromium_page() as page:
        page.goto(path.as_uri())
        rows = [text.split("\t")[:4] for text in page.locator("#classes tr").all_inner_texts()[1:]]
        assert [row[0] for row in rows] == ["blue", "red", "zebra"]
        assert rows[2][2:] == ["not in the model", "-"]
        assert page.locator(".grid title").all_text_contents() == ["blue", "red"]
        assert re.search("lacks 1 of the 3 .* is 50.0", page.inner_text("#lacking"))
        assert "1 are of classes that the model lacks" in page.inner_text("#errors")
        assert page.locator("[scope=row]").all_inner_texts()[2] == "not in the model"


def test_training_curves_are_a_whole_svg():
    root = ElementTree.fromstring(training_curves(LOG))
    titles = [title.text for title in root.iterfind(".//{*}title")]
    assert titles == ["box loss", "<class> loss", "validation AP50"]
    lines = [line.get("points") for line in root.iterfind(".//{*}polyline")]
    assert lines == ["194.0,30.0 344.0,110.0", "194.0,30.0", "344.0,30.0"]
    assert ElementTree.fromstring(training_curves([])).tag == "{http://www.w3.org/2000/svg}svg"
