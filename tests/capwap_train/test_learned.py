"""The metric airl and the command diagnose, with a reward that is learned from drawn pictures."""

import csv
import json
import math
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reproductions.drawings import COLOURS, SHAPES, Drawing, write_pictures
from capwap_eval import InputError, SetupError, correlate, reward, score
from capwap_eval.bench._main import main as capwap_bench
from capwap_eval.testing import check_metric
from capwap_train import diagnose, train
from capwap_train._captioner.captioner import Prompt
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._captioner.vocabulary import split_words
from capwap_train._features.store import Features
from capwap_train._learned.diagnosis import locate
from capwap_train._main import main
from support import write_lines

pytestmark = pytest.mark.slow

DRAWINGS = [Drawing(number, SHAPES[number % 3], COLOURS[number % 4]) for number in range(1, 25)]
FIRST = DRAWINGS[0]
HOSTILE = '<img src=x onerror="alert(1)"> </script> {{7*7}} \x1b[2J'
RECIPE = """
extends = ["smoke", "rairl-mismatched"]
device = "cpu"
model = { architecture = "up-down", dropout = 0.0 }
data = { features = "features", captions = "captions.json", dev_captions = "captions.json" }
mle = { steps = 150, batch_size = 12, select = "bleu_1" }
adversarial = { steps = 40, batch_size = 12, discriminator_learning_rate = 3e-3, select = "bleu_1" }
"""


def text_of(drawing, colour=None):
    return f"a {colour or drawing.colour} {drawing.shape} on a wall"


def wrong_text_of(drawing):
    return text_of(drawing, COLOURS[COLOURS.index(drawing.colour) - 1])


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    write_pictures(folder / "photos", DRAWINGS)
    (folder / "captions.json").write_text(json.dumps({each.image_id: [text_of(each)] for each in DRAWINGS}))
    (folder / "recipe.toml").write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("capwap_train._main.keep_freed_memory", lambda: None)
        assert not main(["features", str(folder / "photos"), "--out", str(folder / "features"), "--size", "56"])
    start = train(folder / "recipe.toml", {"out": folder / "relative"})["mle"]
    shared = {"start": start, "stages": ["adversarial"], "adversarial.mismatched_weight": 0.0, "adversarial.steps": 5}
    train(folder / "recipe.toml", shared | {"out": folder / "plain"})
    gan = {
        "level": "sentence",
        "constant_term": False,
        "conditional_term": False,
        "mismatched_weight": 1.0,
        "steps": 5,
    }
    train(folder / "recipe.toml", shared | {"out": folder / "gan"} | {f"adversarial.{key}": gan[key] for key in gan})
    return folder


@pytest.fixture(autouse=True)
def in_the_world(world, monkeypatch):
    monkeypatch.chdir(world)


def spec(kind="relative", options=",features=features"):
    return f"airl:checkpoint={kind}/adversarial{options}"


@pytest.mark.parametrize(("kind", "options"), [("relative", ""), ("plain", ",pool=mean"), ("gan", "")])
def test_it_follows_the_contract(kind, options):
    check_metric(spec(kind, options))


def test_the_plain_reward_is_the_sum_of_g_and_its_evidence_is_by_word(world):
    checkpoint, text = load_checkpoint(world / "plain" / "adversarial"), "A red, square on a Wall ."
    captioner = checkpoint.captioner
    targets = captioner.targets([Prompt(Features(world / "features")["1"])], [[captioner.tokens_of(text)]])
    [g] = checkpoint.discriminator.eval().terms(targets)[:2].sum(0).tolist()
    report = score({1: text}, metrics={"sum": spec("plain"), "mean": spec("plain") + ",pool=mean"})
    evidence = report.evidence("sum")
    assert [each["word"] for each in evidence] == ["A", "red,", "square", "on", "a", "Wall ."]
    assert [each["reward"] for each in evidence] == pytest.approx([*g[:5], g[5] + g[6]], abs=1e-5)
    assert [report["sum"], report["mean"]] == pytest.approx([sum(g), sum(g) / 6], abs=1e-5)


def test_a_gan_gives_a_probability_and_no_evidence():
    report = score({1: [text_of(FIRST), "wall wall on"]}, metrics={"gan": spec("gan")})
    assert all(0 < row["gan"] < 1 for row in report.per_caption)
    assert report.evidence("gan") == []


@pytest.mark.parametrize("kind", ["relative", "plain"])
def test_it_prefers_the_right_caption_from_features_and_from_photographs_alike(kind):
    ids, right = [each.image_id for each in DRAWINGS], list(map(text_of, DRAWINGS))
    stored, seen = reward(spec(kind)), reward(spec(kind, ""), images="photos")
    assert seen(right, ids) == pytest.approx(stored(right, ids), abs=0.01)
    pairs = zip(stored(right, ids), stored(right[1:] + right[:1], ids), strict=True)
    assert sum(own > other for own, other in pairs) >= 22


def test_a_relative_reward_pays_only_for_what_the_image_shows():
    words = score({FIRST.image_id: text_of(FIRST)}, metrics=spec()).evidence(spec())
    telling, plain = words[1:3], [words[0], *words[3:]]
    assert min(each["reward"] for each in telling) > 0.5 > max(abs(each["reward"]) for each in plain)


def test_words_that_cannot_be_spelt_and_silence_earn_no_advantage():
    plain, padded, silent = reward(spec("plain"))([text_of(FIRST), f"\u72d7 {text_of(FIRST)}", " . "], [1, 1, 1])
    assert padded < plain - 3
    assert silent == -1000


@given(st.text("ab .,\n\u72d7"))
def test_splitting_into_words_loses_nothing(text):
    words = split_words(text)
    assert " ".join(words) == (" ".join(text.split()) if set(text) & set("ab\u72d7") else "")
    assert all(sum(any(map(str.isalnum, part)) for part in word.split()) == 1 for word in words)


def test_it_works_in_run_correlate_and_a_combination_with_spice(tmp_path):
    files = [tmp_path / "right.json", tmp_path / "wrong.json"]
    for path, write in zip(files, (text_of, wrong_text_of), strict=True):
        path.write_text(json.dumps({each.image_id: write(each) for each in DRAWINGS}))
    flags = ["--images", "photos", "--metrics", spec(options=""), "--out", str(tmp_path / "board")]
    assert capwap_bench(["run", *map(str, files), *flags]) == 0
    rows = csv.DictReader((tmp_path / "board" / "leaderboard.csv").read_text(encoding="utf-8-sig").splitlines())
    assert {row["system"]: row["rank"] for row in rows}.items() >= {"right": "1", "wrong": "2"}.items()
    ratings = [
        {"image_id": each.image_id, "caption": write(each), "rating": rating, "references": [f"a {each.shape}"]}
        for each in DRAWINGS
        for rating, write in enumerate((wrong_text_of, text_of))
    ]
    combination = f"spice_fast + 0.1*{spec()}"
    agreement = correlate(ratings, combinations=combination, metrics="spice_fast")
    assert abs(agreement["spice_fast"]["pearson"] or 0) < 0.3 < 0.7 < agreement[combination]["pearson"]


def test_a_captioner_can_be_trained_on_it(tmp_path):
    settings = {"out": tmp_path, "start": "relative/mle", "stages": ["rl"], "rl.reward": spec(), "rl.select": spec()}
    assert load_checkpoint(train("recipe.toml", settings)["rl"]).progress["best"]["dev"] > 1


def test_the_signature_follows_the_weights_even_at_the_same_path(tmp_path):
    signatures = []
    for kind in ("relative", "plain"):
        shutil.rmtree(tmp_path / "adversarial", ignore_errors=True)
        shutil.copytree(f"{kind}/adversarial", tmp_path / "adversarial")
        signatures.append(score({1: "a"}, metrics={"airl": spec(tmp_path)}).signature["airl"])
    assert signatures[0] != signatures[1]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("airl", "needs the option 'checkpoint'"),
        ("airl:checkpoint=gone,features=features", "no checkpoint gone"),
        ("airl:checkpoint=relative,features=features", "Name one of its stages"),
        ("airl:checkpoint=relative/mle,features=features", "has learned no reward"),
        (spec(options=""), "needs .*image"),
        (spec(options=",features=photos"), "not a folder of features"),
        (spec(options=",pool=max"), "'sum' or 'mean'"),
        (spec(), "no features for image 99"),
    ],
)
def test_faults_of_the_metric(metric, message):
    with pytest.raises(InputError, match=message):
        score({99: "a wall"}, metrics=metric)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "accelerate", None)
    with pytest.raises(SetupError, match=r"airl.* needs .*capwap\[train\]"):
        reward(spec())


@pytest.mark.parametrize(
    ("probabilities", "place"),
    [([], None), ([0.9, 0.5, 0.3], None), ([0.9, 0.4, 0.9, 0.1, 0.08], 3), ([0.1, 0.9], 0), ([1, 50, 0.9, 0.2], 3)],
)
def test_the_drop_is_the_worst_word_that_halves_the_reward(probabilities, place):
    assert locate(list(map(math.log, probabilities))) == place


@pytest.mark.parametrize("kind", ["relative", "plain"])
def test_the_wrong_colour_is_found_and_mended(kind):
    captions = {each.image_id: [wrong_text_of(each).capitalize(), text_of(each)] for each in DRAWINGS}
    found = diagnose(f"{kind}/adversarial", "features", captions)
    outputs = [{"photo": each["image_id"], "reply": f"<c>{each['caption']}</c>"} for each in found]
    reading = {"columns": {"image_id": "photo", "caption": "reply"}, "extract": "<c>(.*)</c>"}
    assert diagnose(f"{kind}/adversarial", "features", outputs, **reading) == found
    assert [each["drop"] for each in found] == [1, None] * len(DRAWINGS)
    assert [each["rewritten"] for each in found[::2]] == [text_of(each).capitalize() for each in DRAWINGS]
    assert all(each["rewritten"] == each["caption"] for each in found[1::2])


def test_the_command_shows_a_single_photograph(command):
    arguments = "diagnose", "relative/adversarial", "photos/1.png", "--caption", wrong_text_of(FIRST)
    shown = command(*arguments, "--caption", HOSTILE).out
    assert next(line for line in shown.splitlines() if "< drops" in line).split()[0] == wrong_text_of(FIRST).split()[1]
    assert f"Rewritten: {text_of(FIRST)}" in shown
    assert "\x1b" not in shown
    [found] = json.loads(command(*arguments, "--format", "json").out)["diagnoses"]
    assert list(found) == ["image_id", "caption", "words", "drop", "rewritten"]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1100), ("dark", 360)])
def test_the_page_keeps_text_as_text(command, tmp_path, open_page, accessibility_faults, scheme, width):
    texts = [wrong_text_of(FIRST), HOSTILE, "", "wall " * 300 + "x" * 200]
    captions = write_lines(tmp_path / "c.jsonl", [{"image_id": 1, "caption": text} for text in texts])
    outputs = "--html", tmp_path / "page.html", "--out", tmp_path / "new.json"
    command("diagnose", "relative/adversarial", "photos", captions, *outputs)
    rewritten = [each["caption"] for each in json.loads((tmp_path / "new.json").read_text())]
    assert rewritten[0] == rewritten[2] == text_of(FIRST)
    page = open_page(tmp_path / "page.html", color_scheme=scheme, viewport={"width": width, "height": 800})
    assert page.locator(".drop bdi").first.inner_text() == texts[0].split()[1]
    assert "</script> {{7*7}}" in " ".join(page.locator("li bdi").all_inner_texts())
    assert page.locator("img").evaluate_all("all => all.map(each => each.naturalWidth > 0)") == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert accessibility_faults(page) == []


def test_faults_of_the_command(command, tmp_path):
    def error(*words, checkpoint="plain/adversarial"):
        return command("diagnose", checkpoint, *words, status=2).err

    lost = write_lines(tmp_path / "lost.jsonl", [{"image_id": 99, "caption": "a"}])
    assert "Give either a file of captions" in error("photos")
    assert "needs a single photograph" in error("photos", "--caption", "a")
    assert "lacks: 99" in error("features", lost)
    assert "would overwrite" in error("features", lost, "--out", lost)
    assert "whole captions only" in error("features", "captions.json", checkpoint="gan/adversarial")
    with pytest.raises(InputError, match="names no image"):
        diagnose("plain/adversarial", "features", ["a wall"])
