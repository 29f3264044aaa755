import pytest
from hypothesis import given
from hypothesis import strategies as st

from darknet_toys import DETECTION, REGION, YOLO, resized
from lookonce.errors import ModelError
from lookonce.importers.darknet.cfg import MAX_TEXT_BYTES
from lookonce.importers.darknet.network import read_network

CFGS = {"yolo": YOLO, "region": REGION, "v1": DETECTION}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("cfg") / "model.cfg"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_network(path)

    return read


def inserted(text, kind, line):
    """`text` with `line` first in its first section of that kind, and that line's number."""
    before, heading, after = text.partition(f"[{kind}]\n")
    return f"{before}{heading}{line}\n{after}", before.count("\n") + 2


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + YOLO.replace("\n", "\r\n").encode(),
        YOLO.replace("=", " =\t").replace(",", ",  ").replace("\n", " \n\n  ").encode(),
        YOLO.replace("[route]", "# 检测\n;size=9\n[route]").encode("gbk"),
        YOLO.replace("stride=2", "stride=2 # halves\nstride=3").encode(),
        YOLO.replace("[convolutional]", "[conv]").replace("[net]", "[network]").encode(),
        YOLO.replace("40,24", "40,24,").encode(),
    ],
    ids=["bom and crlf", "spaces", "comments", "first key wins", "short names", "last comma"],
)
def test_a_cfg_as_people_save_it_gives_the_same_graph(saved, read):
    assert read(saved).trunk.graph.model == read(YOLO).trunk.graph.model


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("net", "max_chart_loss=4"),
        ("convolutional", "stopbackward=1"),
        ("convolutional", "xnor=0"),
        ("convolutional", "dilation=1"),
        ("upsample", "scale=1.0"),
        ("yolo", "counters_per_class=1,2,3"),
        ("yolo", "nms_kind=greedynms"),
    ],
)
def test_options_without_effect_are_accepted(kind, line, read):
    assert read(inserted(YOLO, kind, line)[0]).trunk.graph.model == read(YOLO).trunk.graph.model


REFUSED = """
    yolo net channels=1 width=0 height=100000 width=41.6 from_some_fork=1
    yolo convolutional dilation=2 xnor=1 binary=1 antialiasing=1 share_index=0 flipped=1 stride_x=1
    yolo convolutional coordconv=1 dontload=1 dontloadscales=1 numload=3 activation=hard_mish
    yolo convolutional activation=leaky#Darknet_reads_relu groups=2 filters=many stride=0 size=3,5
    yolo maxpool maxpool_depth=1 antialiasing=1 stride_y=1 maxpool_zero_nonmax=1 padding=9
    yolo shortcut weights_type=per_channel alpha=2 from=7 from=-9
    yolo route group_id=2 groups=3 layers=4 layers=
    yolo upsample scale=2 stride=-2
    yolo yolo mask=3,4 mask=-1,0 anchors=1,2,3 classes=80 scale_x_y=nan
    region region tree=9k.tree softmax=0 coords=5 background=1 classfix=-1
    region reorg reverse=1 flatten=1 extra=2 stride=3
    v1 local pad=2
    v1 detection coords=5
"""


@pytest.mark.parametrize(
    ("cfg", "kind", "line"),
    [(*row[:2], line) for row in map(str.split, REFUSED.splitlines()) for line in row[2:]],
)
def test_anything_else_is_refused_by_name_and_line(cfg, kind, line, read):
    text, number = inserted(CFGS[cfg], kind, line)
    with pytest.raises(ModelError) as caught:
        read(text)
    assert f"model.cfg, line {number}: [{kind}] {line} " in str(caught.value)


@pytest.mark.parametrize("kind", ["sam", "reorg3d", "Gaussian_yolo", "crop", "avgpool", "net"])
def test_other_sections_are_refused_by_name_and_line(kind, read):
    text, number = inserted(YOLO, "dropout", f"[{kind}]")
    with pytest.raises(ModelError, match=rf"line {number}: \[{kind}\] is not supported"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"does not start with \[net\]"),
        ("classes=3\ntrain=train.txt", "line 1: 'classes=3' is neither"),
        (YOLO.replace("mosaic=1", "mosaic"), "line 7: 'mosaic' is neither"),
        (YOLO.upper().replace("NET", "net"), "has no channels=; lookonce needs channels=3"),
        (YOLO.encode("utf-16"), "saved as UTF-8"),
        (b"#" * (MAX_TEXT_BYTES + 1), "is over 1,000,000 bytes"),
        (YOLO.partition("[yolo]")[0], "give a detector's cfg"),
        (YOLO + "[maxpool]", "reads a head's output"),
        (YOLO + "[route]\nlayers=-2\n[yolo]\nanchors=1,1\nclasses=19", "differs from the first"),
        (resized(YOLO, 68, 48), "joins maps of 18×12 and 17×12"),
        (resized(DETECTION, 4, 4), "does not fit its 1×1 input"),
        (
            DETECTION.replace("side=3", "side=7"),
            "needs 637 numbers, and the layer before gives 117",
        ),
        (REGION.replace("anchors=1,2.5,3,1.5", ""), "has no anchors="),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_cfg_that_is_no_whole_detector_is_refused(text, message, read):
    with pytest.raises(ModelError, match=message):
        read(text)


@given(st.sampled_from(list(CFGS.values())), st.data())
def test_a_cfg_that_lost_a_line_is_read_or_refused_in_one_line(read, text, data):
    lines = text.splitlines()
    del lines[data.draw(st.integers(0, len(lines) - 1))]
    try:
        assert read("\n".join(lines)).grids
    except ModelError as error:
        assert "model.cfg" in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "multiple"),
    [
        (YOLO, 8),
        (REGION, 8),
        (DETECTION, None),
        (resized(YOLO, 61, 45), None),
        (REGION.replace("filters=16\nsize=1", "filters=16\nsize=3"), None),
    ],
    ids=["yolo", "region", "connected", "uneven size", "no padding"],
)
def test_the_size_is_free_where_every_grid_follows_it(text, multiple, read):
    assert read(text).multiple == multiple


@pytest.mark.real_data
def test_yolo9000_is_refused_for_its_tree(data):
    with pytest.raises(ModelError, match=r"yolo9000.cfg, line 217: \[region\] tree=data/9k.tree"):
        read_network(data / "darknet/cfg/yolo9000.cfg")
