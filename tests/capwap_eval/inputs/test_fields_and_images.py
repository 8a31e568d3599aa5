import datasets
import numpy as np
import pytest
from PIL import Image

from capwap_eval import InputError, score
from support import CAPTIONS, QUESTIONS, examples_of, write_lines


def weight_of(caption, weight):
    return weight


def redness(caption, image):
    return image.getpixel((0, 0))[0]


def values(function, captions=CAPTIONS, **inputs):
    return [row["value"] for row in score(captions, metrics={"value": function}, **inputs).per_caption]


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "val").mkdir()
    Image.new("RGB", (4, 4), (10, 0, 0)).save(tmp_path / "val" / "COCO_val2014_000000000001.png")
    Image.new("L", (4, 4), 20).save(tmp_path / "2.png")
    (tmp_path / "3.png").write_text("not a photograph")
    return tmp_path


@pytest.mark.parametrize(
    "fields",
    [
        {"weight": {2: 5, 1: 3}},
        {1: {"weight": 3}, 2: {"weight": 5}},
        [{"image_id": 2, "weight": 5}, {"image_id": 1, "weight": 3}],
    ],
)
def test_fields_by_id(fields):
    assert values(weight_of, fields=fields) == [3, 5]


def test_fields_by_position_from_a_file_and_from_extra_columns(tmp_path):
    assert values(weight_of, ["a", "b"], fields={"weight": [3, 5]}) == [3, 5]
    records = [{"image_id": 1, "caption": "a", "weight": 3}, {"image_id": 2, "caption": "b", "weight": 5}]
    assert values(weight_of, records) == [3, 5]
    assert values(weight_of, fields=write_lines(tmp_path / "fields.jsonl", records)) == [3, 5]


def test_a_missing_field_is_named():
    with pytest.raises(InputError, match="weight"):
        values(weight_of)


def test_images_from_a_folder(photos):
    assert values(redness, images=photos) == [10, 20]


def test_images_from_a_mapping(photos):
    assert values(redness, images={1: np.full((4, 4, 3), 7, np.uint8), 2: photos / "2.png"}) == [7, 20]
    assert values(redness, images={1: Image.new("L", (4, 4), 9), 2: (photos / "2.png").read_bytes()}) == [9, 20]


def test_images_from_a_dataset_column(photos):
    rows = datasets.Dataset.from_dict({"caption": ["a dog"], "image": [str(photos / "2.png")]})
    assert values(redness, rows.cast_column("image", datasets.Image())) == [20]


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "1.jpg", exif=exif)
    assert examples_of({1: "a dog"}, ["image"], images=tmp_path)[0].image.size == (4, 8)


def test_images_are_read_only_when_a_metric_asks(photos):
    broken = {1: photos / "3.png", 2: photos / "3.png"}
    assert score(CAPTIONS, QUESTIONS, images=broken, metrics="answer_present")["answer_present"] == 2 / 3
    with pytest.raises(InputError, match=r"Cannot read image 1 from .*3\.png"):
        values(redness, images=broken)


def test_two_files_for_one_image_are_refused(photos):
    Image.new("RGB", (4, 4)).save(photos / "2.jpg")
    with pytest.raises(InputError, match=r"Both .*2\.jpg and .*2\.png"):
        values(redness, images=photos)
