import pytest

from labelsets import CAT, DOG, IMAGE, contents, lay_out
from lookonce.datasets import open_dataset
from lookonce.errors import DatasetError

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
ROW = "a.png,200,100,cat,20,10,60,50\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n") + ",,,,,,,\r\n",
        (HEADER + ROW).replace(",", ";").replace("20;", "20,0;"),
        "My labels\n\n" + (HEADER.upper() + ROW).replace(",", ", ") + HEADER,
        ",filename,cell_type,xmin,xmax,ymin,ymax\n0,a.png,cat,20,60,10,50",
        'label\tx_min\ty_min\tx_max\ty_max\timage\tnote\n"cat"\t20\t10\t60\t50\ta.png\tok',
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "cat,20,10,40,40,a.png,200,100",
        "image,x1,y1,x2,y2,label,score,track_id\na.png,20,10,60,50,cat,0.9,4",
        "path,left,top,width,height,category\nC:\\x\\a.png,20,10,40,40,cat",
        "file,class,x_center,y_center,w,h,width,height\na.png,cat,40,30,40,40,200,100",
        'image_id,width,height,bbox,class,source\na,200,100,"[20.0, 10, 40, 40]",cat,web',
        "file,class,x1,y1,x2,y2,x3,y3,x4,y4,angle\na.png,cat,40,10,60,30,40,50,20,30,45",
        "Filename;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;Class\na.png;20.000;10.000;60.000;50.000;cat",
        "a.png,20,10,60,50,cat",
        "My labels\n\na.png;20;10;60;50;cat;200;100",
        "cat,20,10,40,40,a.png,200,100",
        ROW,
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    lay_out(tmp_path, {"a.png": IMAGE, "labels.csv": text, "tags.csv": "file,a\na.png,0,1,0,0"})
    for given in (tmp_path, tmp_path / "labels.csv"):
        dataset = open_dataset(given)
        assert (contents(dataset), dataset.problems) == ({"a.png": [CAT]}, [])


def test_csv_rows_with_no_box_and_with_a_bad_one(tmp_path):
    text = HEADER + ROW + "b.png,200,100,,,,,\nc.png,200,100,cat,20,5,10,60,50\n"
    files = {f"{stem}.png": IMAGE for stem in "abc"}
    dataset = open_dataset(lay_out(tmp_path, files | {"labels.csv": text}))
    assert contents(dataset) == {"a.png": [CAT], "b.png": []}
    assert [(problem.line, problem.error) for problem in dataset.problems] == [(4, True)]


@pytest.mark.parametrize("extra", [("", ""), (",confidence", ",1"), (",track_id", ",7")])
def test_with_no_class_column_there_is_one_class(tmp_path, extra):
    text = "image,xmin,ymin,xmax,ymax{}\na.png,20,10,60,50{}".format(*extra)
    dataset = open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "boxes.csv": text}))
    assert contents(dataset) == {"a.png": [("object", CAT[1])]}


def test_open_images(tmp_path):
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsGroupOf\n"
    rows = "a,xclick,/m/01,1,0.1,0.3,0.1,0.5,0,0\na,xclick,/m/02,1,0.5,0.9,0.2,0.9,0,1"
    files = {"labels/detections.csv": header + rows, "metadata/classes.csv": "/m/01,cat\n/m/02,dog"}
    dataset = open_dataset(lay_out(tmp_path, files | {"data/a.jpg": IMAGE}))
    assert contents(dataset) == {"a.jpg": [CAT, DOG]}
    assert dataset.splits["train"][0].crowd.tolist() == [False, True]


@pytest.mark.parametrize(
    "rows", ["a.png,{0},train\nb.png,{0},valid", "train/a.png,{0},\nval/b.png,{0},"]
)
def test_splits_from_a_column_or_the_images_folders(tmp_path, rows):
    text = "file,class,xmin,ymin,xmax,ymax,split\n" + rows.format("cat,20,10,60,50")
    dataset = open_dataset(
        lay_out(tmp_path, {"train/a.png": IMAGE, "val/b.png": IMAGE, "all.csv": text})
    )
    assert (contents(dataset), contents(dataset, "val")) == ({"a.png": [CAT]}, {"b.png": [CAT]})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.png,1,20,10,60,50", "has no header"),
        ("file,a,b,c,d,kind\na.png,20,10,40,40,cat", "has no header"),
        ("file;class;xmin;ymin;xmax;ymax\na.png;cat;90;20;1.500;1.100", ":2: 1.500 has two"),
        ("file,class,xmin,ymin,xmax,ymax\na.png,cat,1.200,1.100,1.500,1.300", "two readings"),
        ("file,class,cx,cy,w,h,angle\na.png,cat,40,30,40,20,1.2", "rotated"),
        ("file,xmin,ymin,xmax,ymax,p\na.png,20,10,60,50,0.93", "score"),
        ("file,xmin,ymin,xmax,ymax,kind,colour\na.png,20,10,60,50,cat,red", "kind or colour"),
    ],
)
def test_what_cannot_be_decided_is_named(tmp_path, text, cause):
    with pytest.raises(DatasetError, match=cause):
        open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "labels.csv": text}))
