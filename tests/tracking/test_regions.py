import cv2
import numpy as np
import pytest

from lookonce import Line, LookonceError, Zone


def test_the_text_form_goes_both_ways():
    line = Line.parse(" front door = 0, 216.5,768,216")
    assert line == Line("front door", np.array([(0, 216.5), (768, 216)]))
    assert str(line) == "front door=0,216.5,768,216"
    zone = Zone("a=b, Tür", [(0, 0), (9, 0), (9, 9), (0, 0)])
    assert Zone.parse(str(zone)) == zone


@pytest.mark.parametrize(
    ("kind", "text", "reason"),
    [
        (Line, "0,0,9,9", "NAME=X1,Y1,X2,Y2"),
        (Line, "=0,0,9,9", "malformed"),
        (Line, "a=", "malformed"),
        (Line, "a=0,0,9", "malformed"),
        (Line, "a=0,0,9,x", "malformed"),
        (Line, "a=0,0,9,nan", "finite"),
        (Line, "a=1,1,1,1", "two different points"),
        (Line, "a=0,0,9,9,5,1", "two different points"),
        (Line, "a\nb=0,0,9,9", "printable"),
        (Zone, "a=0,0,9,9", "three or more"),
        (Zone, "a=0,0,5,5,9,9", "enclose an area"),
        (Zone, "a=0,0,9,0,0,9,9,9", "sides that cross"),
    ],
)
def test_a_malformed_one_is_a_one_line_error(kind, text, reason):
    with pytest.raises(LookonceError, match=reason) as error:
        kind.parse(text)
    assert "\n" not in str(error.value)


def test_it_must_fit_the_frame_and_be_in_pixels():
    Zone.parse("room=0,0,768,0,768,432,0,432").check_inside((768, 432))
    with pytest.raises(LookonceError, match="'gate' has the point 769,5 outside the 768×432"):
        Line.parse("gate=0,5,769,5").check_inside((768, 432))
    with pytest.raises(LookonceError, match="give pixels"):
        Line.parse("gate=0,0.5,1,0.5").check_inside((768, 432))


@pytest.mark.parametrize("seed", range(5))
def test_concave_zones_agree_with_opencv(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
    outline = (rng.uniform(10, 100, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]).astype("f4")
    zone = Zone("star", outline[:: (-1) ** seed])
    for point in rng.uniform(-100, 100, (100, 2)).tolist():
        depth = cv2.pointPolygonTest(outline, point, True)
        assert zone.contains(point) == (depth > 0)
        assert zone.distance(point) == pytest.approx(abs(depth), abs=1e-3)
