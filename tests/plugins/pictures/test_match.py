"""image_match, clip_score on SigLIP, and image_blend, all with the real default model."""

import pickle

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from capwap_eval import CapwapWarning, InputError, reward, score
from capwap_eval.testing import check_metric
from capwap_eval.toolkit import load_model
from capwap_plugins.pictures.match import DEFAULT_MODEL
from support import values

pytestmark = pytest.mark.slow

RED, BLUE = "A red circle on a white background.", "A blue square on a white background."


def drawn(shape, colour):
    picture = Image.new("RGB", (224, 224), "white")
    getattr(ImageDraw.Draw(picture), shape)((40, 40, 184, 184), fill=colour)
    return picture


PICTURES = {"red": drawn("ellipse", "red"), "blue": drawn("rectangle", "blue")}


def on(image_id, *captions):
    return [{"image_id": image_id, "caption": each} for each in captions]


def of_red(metric, *captions, **inputs):
    report = score(on("red", *captions), images={"red": PICTURES["red"]}, metrics=metric, **inputs)
    return [row[metric] for row in report.per_caption]


def test_each_picture_prefers_its_own_caption():
    found = values("image_match", on("red", RED, BLUE) + on("blue", RED, BLUE), images=PICTURES)
    assert 1 >= found[0] > found[1] + 0.1 > 0.1
    assert 1 >= found[3] > found[2] + 0.1 > 0.1


def test_clip_score_on_siglip_is_the_models_own_cosine():
    model = load_model(DEFAULT_MODEL, "AutoModel")
    tokens = model.tokenizer([RED], padding="max_length", max_length=64, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        found = model.network(tokens, model.image_processor(PICTURES["red"], return_tensors="pt")["pixel_values"])
    expected = (found.text_embeds @ found.image_embeds.T).item()
    assert of_red(f"clip_score:model={DEFAULT_MODEL}", RED) == [pytest.approx(expected, abs=1e-5)]
    assert expected > 0.05


def test_a_long_caption_is_read_to_its_end_and_a_repeat_counts_once():
    endless = "a red circle on a white background and " * 9
    true, repeated, padded, run_on, wrong_end = of_red(
        "image_match", RED, f"{RED} " * 30, f"{RED} A giraffe eats.", endless, endless + "a giraffe eats a pizza " * 9
    )
    assert repeated == pytest.approx(true)
    assert padded < true - 0.05
    assert wrong_end < run_on - 0.02


def test_the_evidence_has_each_sentence():
    report = score(on("red", f"{RED} A giraffe eats."), images={"red": PICTURES["red"]}, metrics="image_match")
    first, second = report.evidence("image_match")
    assert (first["sentence"], second["sentence"]) == (RED, "A giraffe eats.")
    assert first["match"] > report["image_match"] > second["match"]
    assert "centres" in report.signature["image_match"]["provenance"]


def test_a_picture_is_encoded_once_for_all_captions_metrics_and_systems():
    seen, picture = [], {1: drawn("ellipse", "green")}
    tower = load_model(DEFAULT_MODEL, "AutoModel").network.vision_model
    with tower.embeddings.register_forward_hook(lambda module, inputs, output: seen.append(len(output))):
        for system in (on(1, RED, BLUE), on(1, "A shape.")):
            score(system, images=picture, metrics=["image_match", "image_blend", f"clip_score:model={DEFAULT_MODEL}"])
    assert seen == [1]


def test_an_unreadable_picture_is_named_and_strict_refuses_it(tmp_path):
    PICTURES["red"].save(tmp_path / "red.png")
    (tmp_path / "blue.png").write_bytes(b"not a picture")
    captions = {"red": RED, "blue": BLUE}
    with pytest.warns(CapwapWarning, match=r"blue\.png"):
        assert values("image_match", captions, images=tmp_path) == [pytest.approx(*of_red("image_match", RED)), None]
    with pytest.raises(InputError, match=r"blue\.png"):
        score(captions, images=tmp_path, metrics="image_match", strict=True)


@pytest.mark.parametrize("name", ["image_match", "image_blend"])
def test_the_contract(name):
    check_metric(name)


def test_the_blend_uses_references_where_a_caption_has_them():
    captions, references = {"red": RED, "blue": BLUE}, {"red": ["A red dot."]}
    alone = values("image_blend", captions, images=PICTURES)
    assert values("image_blend:references=false", captions, images=PICTURES) == alone
    with pytest.warns(CapwapWarning, match="no references"):
        report = score(captions, images=PICTURES, references=references, metrics="image_blend")
    with_reference, without = (row["image_blend"] for row in report.per_caption)
    assert without == alone[1]
    assert with_reference > of_red("image_blend", RED, references={"red": ["A giraffe eats a pizza."]})[0] + 0.1
    assert "used references for 50.0%" in " ".join(str(report).split())
    shares = [each["share"] for each in report.evidence("image_blend") if each["image_id"] == "red"]
    assert sum(shares) == pytest.approx(with_reference)


def test_the_blend_takes_references_that_come_with_a_batch():
    made = pickle.loads(pickle.dumps(reward("image_blend")))
    pictures = [np.asarray(PICTURES["red"])]
    assert made([RED], images=pictures) == pytest.approx(of_red("image_blend", RED))
    expected = of_red("image_blend", RED, references={"red": ["A red dot."]})
    assert made([RED], images=pictures, references=[["A red dot."]]) == pytest.approx(expected)
