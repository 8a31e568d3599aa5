import base64
import gzip
import json
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from benchmarks.reproductions.drawings import Drawing, write_pictures
from capwap_eval import InputError
from capwap_train._features.encoders import list_photos, load_encoder
from capwap_train._features.store import Features, writing
from capwap_train._images import encoder_for
from support import real_data
from toy import SOURCE, WIDTH, random_captioner, random_regions

SMALL = ("--size", 56, "--grid", 2)


def stored(folder):
    return {key: (each.vectors.tolist(), each.boxes.tolist()) for key, each in Features(folder).items()}


def tsv_line(image_id, count=2, width=4):
    arrays = np.tile([10, 20, 50, 100], count), np.arange(count * width) + image_id
    cells = [base64.b64encode(each.astype("<f4").tobytes()).decode() for each in arrays]
    return "\t".join([str(image_id), "100", "200", str(count), *cells]) + "\n"


@pytest.fixture
def photos(tmp_path):
    write_pictures(tmp_path / "photos", [Drawing(1, "circle", "red"), Drawing(2, "square", "blue")])
    return tmp_path / "photos"


@pytest.mark.slow
def test_a_grid_is_the_models_own_output(command, photos, tmp_path):
    command("features", photos, "--out", tmp_path / "out", *SMALL)
    processor = transformers.AutoImageProcessor.from_pretrained("facebook/dinov2-small", backend="pil")
    inputs = processor(
        Image.open(photos / "2.png"), size={"shortest_edge": 56}, do_center_crop=False, return_tensors="pt"
    )
    with torch.no_grad():
        [states] = transformers.AutoModel.from_pretrained("facebook/dinov2-small")(**inputs).last_hidden_state
    regions = Features(tmp_path / "out")["2"]
    top_right = states[1:].view(4, 4, -1)[:2, 2:].mean((0, 1))
    assert regions.vectors[[0, 2]] == pytest.approx(torch.stack([states[0], top_right]).numpy(), abs=0.02)
    assert regions.boxes[[0, 2]].tolist() == [[0, 0, 1, 1], [0.5, 0, 1, 0.5]]


@pytest.mark.slow
def test_a_detector_gives_its_most_confident_objects_first():
    photo = Drawing(1, "circle", "red").picture().resize((300, 224))
    encoder = load_encoder("facebook/detr-resnet-50", "cpu", size=224, regions=5)
    [regions] = encoder.encode([encoder.resized(photo)])
    processor = transformers.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50", backend="pil")
    with torch.no_grad():
        output = encoder.network(**processor(photo, do_resize=False, return_tensors="pt"))
    [found] = processor.post_process_object_detection(output, threshold=0)
    order = found["scores"].argsort(descending=True)[:5]
    assert regions.boxes == pytest.approx(found["boxes"][order].clamp(0, 1).numpy(), abs=1e-4)
    assert regions.vectors == pytest.approx(output.last_hidden_state[0, order].numpy(), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("resnet", {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]}),
        ("vit", {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}),
    ],
)
def test_a_classifier_in_a_folder_gives_a_grid(command, photos, tmp_path, kind, sizes):
    config = transformers.AutoConfig.for_model(kind, **sizes)
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(tmp_path / "model")
    flags = ["--out", tmp_path / "out", "--model", tmp_path / "model", "--size", 64]
    assert "no preprocessor_config.json" in command("features", photos, *flags, status=2).err
    (tmp_path / "model" / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    assert "has no --regions" in command("features", photos, *flags, "--regions", 3, status=2).err
    command("features", photos, *flags)
    assert Features(tmp_path / "out")["1"].vectors.shape == (17, 8)


@pytest.mark.slow
def test_pooled_gives_siglips_own_embedding_and_is_remembered(command, photos, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.SiglipVisionModel(transformers.SiglipVisionConfig(image_size=64, **sizes)).eval()
    model.save_pretrained(tmp_path / "model")
    (tmp_path / "model" / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}')
    flags = ["--model", tmp_path / "model", "--size", 64]
    command("features", photos, *flags, "--out", tmp_path / "plain")
    command("features", photos, *flags, "--out", tmp_path / "pooled", "--pooled")
    photo = Image.open(photos / "1.png").resize((64, 64), Image.Resampling.BICUBIC)
    with torch.no_grad():
        found = model(pixel_values=torch.tensor(np.array(photo)).permute(2, 0, 1)[None] / 255)
    plain, pooled = Features(tmp_path / "plain"), Features(tmp_path / "pooled")
    assert pooled["1"].vectors[0] == pytest.approx(found.pooler_output[0].numpy(), abs=0.01)
    assert plain["1"].vectors[0] == pytest.approx(found.last_hidden_state[0].mean(0).numpy(), abs=0.01)
    assert (plain["1"].vectors[1:] == pooled["1"].vectors[1:]).all()
    assert "pooled True" in command("features", photos, *flags, "--out", tmp_path / "pooled", status=2).err
    assert "needs a SigLIP" in command("features", photos, "--out", tmp_path / "other", "--pooled", status=2).err
    for features in (plain, pooled):
        captioner = replace(random_captioner(), feature_width=8, feature_source=features.source)
        assert encoder_for(captioner, str(tmp_path / "model"), "cpu").source == features.source


@pytest.mark.slow
def test_a_broken_photograph_is_named_skipped_and_tried_again(command, photos, tmp_path):
    (photos / "cut.png").write_bytes((photos / "1.png").read_bytes()[:80])
    (photos / "empty.jpg").touch()
    (photos / "._1.png").write_text("a Mac's companion file")
    output = command("features", photos, "--out", tmp_path / "out", *SMALL)
    assert "holds 2 images; 2 skipped" in output.out
    assert [name in output.err for name in ("cut.png", "empty.jpg", "._1")] == [True, True, False]
    before = stored(tmp_path / "out")
    Image.open(photos / "1.png").convert("P").save(photos / "cut.png")
    assert "holds 3 images; 1 skipped" in command("features", photos, "--out", tmp_path / "out", *SMALL).out
    assert {key: stored(tmp_path / "out")[key] for key in before} == before


@pytest.mark.slow
def test_other_settings_and_other_images_are_not_mixed_in(command, photos, tmp_path):
    command("features", photos, "--out", tmp_path / "out", *SMALL)
    assert "Use the same settings" in command("features", photos, "--out", tmp_path / "out", "--size", 56, status=2).err
    shutil.copy(photos / "2.png", photos / "1.png")
    assert (
        "holds another image by that id" in command("features", photos, "--out", tmp_path / "out", *SMALL, status=2).err
    )
    assert "holds other files" in command("features", photos, "--out", photos, *SMALL, status=2).err


def test_photographs_are_known_by_name_or_else_by_path(tmp_path):
    for name in ("val2014/COCO_val2014_000000000007.jpg", "a/dog.jpg", "b/dog.JPG", "b/cat.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert set(list_photos(tmp_path)) == {"7", "a/dog", "b/dog", "cat"}
    (tmp_path / "b" / "cat.jpg").touch()
    with pytest.raises(InputError, match=r"cat\.jpg and .*cat\.png would be image"):
        list_photos(tmp_path)


def made_up_table(folder):
    """In the published shape: 36 boxes, each with 2,048 features."""
    rng, lines = np.random.default_rng(0), []
    for image_id in (7, 8):
        arrays = np.sort(rng.uniform(0, 480, (36, 4))), rng.exponential(size=(36, 2048))
        cells = [base64.b64encode(each.astype("<f4").tobytes()).decode() for each in arrays]
        lines.append("\t".join([str(image_id), "640", "480", "36", *cells]) + "\n")
    (folder / "features.tsv").write_text("".join(lines))
    return folder / "features.tsv"


@pytest.mark.parametrize("source", ["made up", pytest.param("real", marks=pytest.mark.slow)])
def test_a_bottom_up_table_is_stored_as_it_is(command, tmp_path, source):
    path = real_data("layouts/bottom_up_features.tsv") if source == "real" else made_up_table(tmp_path)
    command("features", path, "--out", tmp_path / "out")
    image_id, width, height, _, boxes, vectors = path.read_text().splitlines()[1].split("\t")
    regions = Features(tmp_path / "out")[image_id]
    assert regions.vectors.shape == (36, 2048)
    assert regions.vectors.ravel() == pytest.approx(np.frombuffer(base64.b64decode(vectors), "f4"), rel=1e-3, abs=1e-6)
    assert (regions.boxes * ([int(width), int(height)] * 2)).ravel() == pytest.approx(
        np.frombuffer(base64.b64decode(boxes), "f4")
    )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: ("image_id\timage_w\timage_h\tnum_boxes\tboxes\tfeatures\n" + text + text).encode(),
        lambda text: text.replace("\t2\t", "\t2\tb'").replace("=\t", "='\t").rstrip().encode(),
    ],
    ids=["windows", "gzip", "header and repeats", "python 3 bytes"],
)
def test_a_table_as_people_save_it(command, tmp_path, saved):
    (tmp_path / "features.tsv").write_bytes(saved(tsv_line(1) + tsv_line(2)))
    assert command("features", tmp_path / "features.tsv", "--out", tmp_path / "out").err == ""
    assert list(stored(tmp_path / "out")) == ["1", "2"]
    assert stored(tmp_path / "out")["2"] == ([[2, 3, 4, 5], [6, 7, 8, 9]], [pytest.approx([0.1, 0.1, 0.5, 0.5])] * 2)


def test_a_broken_line_is_named_and_skipped_but_another_kind_of_file_is_refused(command, tmp_path):
    (tmp_path / "a.tsv").write_text(tsv_line(1)[:-9] + "\n" + tsv_line(2, count=3) + tsv_line(10**6) + tsv_line(3)[:20])
    output = command("features", tmp_path / "a.tsv", "--out", tmp_path / "out")
    assert "holds 1 image; 3 skipped" in output.out
    assert [f"a.tsv, line {number}:" in output.err for number in (1, 2, 3, 4)] == [True, False, True, True]
    (tmp_path / "b.tsv").write_text(tsv_line(4, width=5))
    assert (
        "not 4 wide"
        in command("features", tmp_path / "a.tsv", tmp_path / "b.tsv", "--out", tmp_path / "out", status=2).err
    )
    (tmp_path / "c.json").write_text("{}\n" * 100)
    assert (
        "c.json, line 1: it has 1 tab"
        in command("features", tmp_path / "c.json", "--out", tmp_path / "c", status=2).err
    )


@pytest.mark.slow
def test_memory_does_not_grow_with_the_features(command, tmp_path):
    (tmp_path / "big.tsv").write_text("".join(tsv_line(key, count=8, width=512) for key in range(2000)))
    tracemalloc.start()
    command("features", tmp_path / "big.tsv", "--out", tmp_path / "out")
    total = sum(float(each.vectors[0, 0]) for each in Features(tmp_path / "out").values())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == sum(range(2000))
    assert peak < (tmp_path / "out" / "regions.bin").stat().st_size / 3


def test_what_a_killed_writer_left_is_ignored_and_then_replaced(tmp_path):
    rng = np.random.default_rng(0)
    images = [(str(key), 0, random_regions(rng, key)) for key in (1, 2, 3)]
    for name, count in (("whole", 3), ("killed", 1)):
        with writing(tmp_path / name, WIDTH, SOURCE) as store:
            store.append(images[:count])
    for name, tail in (("regions.bin", b"\1" * 45), ("images.jsonl", b'{"id": "2", "reg')):
        with (tmp_path / "killed" / name).open("ab") as file:
            file.write(tail)
    assert list(Features(tmp_path / "killed")) == ["1"]
    with writing(tmp_path / "killed", WIDTH, SOURCE) as store:
        store.append(images[1:])
    assert stored(tmp_path / "killed") == stored(tmp_path / "whole")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("regions.bin", lambda data: data[:-1], "regions.bin is shorter"),
        ("images.jsonl", lambda data: b"[]\n" + data, "images.jsonl, line 1 is damaged"),
        ("features.json", lambda data: json.dumps(json.loads(data) | {"format_version": 9}).encode(), "Upgrade"),
    ],
)
def test_a_damaged_folder_is_named(recipe, tmp_path, name, change, message):
    shutil.copytree(recipe.parent / "features", tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        Features(tmp_path)


def test_resuming_maps_nothing_since_windows_cannot_truncate_a_mapped_file(tmp_path, monkeypatch):
    regions = random_regions(np.random.default_rng(0), 2)
    with writing(tmp_path, WIDTH, SOURCE) as store:
        store.append([("1", 1, regions)])
    with (tmp_path / "regions.bin").open("ab") as file:
        file.write(b"half a record")
    with monkeypatch.context() as patch:
        patch.setattr(np, "memmap", lambda *_, **__: pytest.fail("the writer mapped its file"))
        with writing(tmp_path, WIDTH, SOURCE) as store:
            store.append([("2", 1, regions)])
    assert stored(tmp_path)["1"] == stored(tmp_path)["2"]


def test_features_whose_revision_predates_the_hash_of_settings_go_on(tmp_path):
    def start(folder, revision):
        source = {"kind": "grid", "model": "mine", "revision": revision, "size": 56, "grid": 2}
        with writing(tmp_path / folder, WIDTH, source) as store:
            return store.source["revision"]

    assert [start("old", each) for each in ("sha256-aa", "sha256-aa+bb")] == ["sha256-aa"] * 2
    start("new", "sha256-aa+bb")
    for folder, revision in (("new", "sha256-aa+cc"), ("old", "sha256-dd+bb")):
        with pytest.raises(InputError, match="Use the same settings"):
            start(folder, revision)
