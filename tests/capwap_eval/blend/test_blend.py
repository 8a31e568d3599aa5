import json
import random
from pathlib import Path

import numpy as np
import pytest

from capwap_eval import CapwapWarning, InputError, correlate, metric, score
from capwap_eval._agreement.protocol import load_judgements
from capwap_eval._core.registry import registry
from capwap_eval._fit.fit import Measured, fit, held_out
from capwap_eval._inputs.reading import Reading
from capwap_eval.bench._main import main
from capwap_eval.testing import check_metric
from capwap_eval.toolkit import load_metrics
from support import real_data, values, write_lines

STORED = Path(__file__).with_name("blend_v1.json")
SPEC = f"blend:weights={STORED}"


@pytest.fixture(autouse=True)
def counting_metrics(tmp_path, monkeypatch, own_registry):
    monkeypatch.chdir(tmp_path)
    metric("good")(lambda caption: caption.split().count("good"))
    metric("bad", direction="lower")(lambda caption: caption.split().count("bad"))
    metric("idle")(lambda caption: caption.split().count("idle"))


def ratings(images, sign=1, seed=0):
    rng = random.Random(seed)
    counts = [(image, *(rng.randint(0, 6) for _ in range(3))) for image in images for _ in range(3)]
    return [
        {
            "image_id": image,
            "caption": f"n{row} " + "good " * g + "bad " * b + "idle " * i,
            "rating": sign * (g - 3 * b),
        }
        for row, (image, g, b, i) in enumerate(counts)
    ]


def measured(records):
    found = load_judgements(records, None, Reading(), None, "standard", None, False)
    return Measured(found, np.array([[each.caption.text.count("bad")] for each in found.items], float))


def fitted(capsys, *arguments):
    assert main(["fit", *map(str, arguments), "--out", "blend.json", "--format", "json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_stored_blend_is_its_formula():
    captions, references = ["a dog", "a cat runs here", "x " * 50, ""], ["a dog"]
    overlap = values("rouge_l", captions[:2], references)[1]
    with pytest.warns(CapwapWarning, match="empty"):
        assert values(SPEC, captions, references) == pytest.approx([1, 0.75 * overlap**0.5 + 0.125, 0, 0])
    report = score(captions[1:2], references=[references], metrics=SPEC)
    assert [(each["metric"], each["value"]) for each in report.evidence(SPEC)] == [("rouge_l", overlap), ("length", 4)]
    assert sum(each["share"] for each in report.evidence(SPEC)) == pytest.approx(report[SPEC])
    check_metric(SPEC)


def test_fit_finds_the_weights_behind_the_ratings(capsys):
    output = fitted(capsys, write_lines(Path("ratings.jsonl"), ratings(range(60))), "--metrics", "good", "bad", "idle")
    good, bad, idle = (term["weight"] for term in output["terms"])
    assert (good, bad, idle) == pytest.approx((0.25, -0.75, 0), abs=0.04)
    held = output["held_out"]["ratings.jsonl"]
    assert held["correlations"]["blend"]["pearson"] > 0.99 > held["correlations"]["bad"]["pearson"]
    assert "5 times" in held["protocol"]["notes"][-1]
    better, worse = values("blend:weights=blend.json", ["good good", "good bad"])
    assert 1 > better > worse > 0


def test_a_held_out_figure_owes_nothing_to_its_set_or_its_images():
    target = measured(ratings([f"{n}_0123456789" for n in range(1, 41)]))
    same_photographs = measured(ratings(range(1, 41), seed=1))
    contrary = measured(ratings(range(100, 110), sign=-1))
    found, how = held_out(["bad"], [target, same_photographs, contrary], target)
    assert np.corrcoef(found, target.values[:, 0])[0, 1] > 0.99  # it has learned from the contrary set alone
    assert "other sets" in how
    assert fit(["bad"], [target, same_photographs, contrary]).terms[0].weight < 0


def test_correlate_knows_the_ratings_that_a_blend_was_fitted_on_under_any_name(capsys):
    fitted(capsys, write_lines(Path("ratings.jsonl"), ratings(range(60))), "--metrics", "good", "bad")
    with pytest.warns(CapwapWarning, match=r"was fitted on these ratings.*ratings\.jsonl"):
        found = correlate(ratings(range(60))[::2], metrics="blend:weights=blend.json")
    assert "fitted on these ratings" in str(found)
    assert correlate(ratings(range(100, 130)), metrics="blend:weights=blend.json").protocol["notes"] == []


def test_a_blend_holds_the_names_of_its_files_and_not_their_folders(capsys, tmp_path):
    for folder, images in (("first", range(30)), ("second", range(30, 60))):
        Path(folder).mkdir()
        write_lines(Path(folder, "ratings.jsonl"), ratings(images))
    fitted(capsys, tmp_path / "first/ratings.jsonl", tmp_path / "second/ratings.jsonl", "--metrics", "good", "bad")
    assert list(json.loads(Path("blend.json").read_text())["fitted_on"]) == ["ratings.jsonl", "ratings.jsonl (2)"]
    write_lines(Path("ratings.jsonl"), ratings(range(100, 130)))  # other ratings, under the same name
    assert correlate("ratings.jsonl", metrics="blend:weights=blend.json").protocol["notes"] == []
    assert main(["fit", "ratings.jsonl", "--metrics", "good", "--out", "blend.csv"]) == 2


def test_named_sets_are_found_in_subfolders_and_pairs_are_learned_from(capsys):
    Path("sets/pascal").mkdir(parents=True)
    pairs = [
        {"image": f"{n}.jpg", "captions": [f"n{n} good", f"n{n} bad"][:: 1 - n % 2 * 2], "label": n % 2}
        | {"references": ["a dog"]}
        for n in range(40)
    ]
    Path("sets/pascal/pascal_50s.json").write_text(json.dumps({"HC": pairs}))
    output = fitted(capsys, "pascal-50s", "--data", "sets", "--metrics", "good", "bad")
    assert [np.sign(term["weight"]) for term in output["terms"]] == [1, -1]
    assert output["held_out"]["pascal-50s"]["correlations"]["blend"]["accuracy"] == 1


@pytest.mark.slow
def test_a_blend_of_real_sets_agrees_with_people(capsys):
    output = fitted(capsys, "pascal-50s", "thumb", "--data", real_data("human"), "--metrics", "bleu_1", "chair_s")
    assert [np.sign(term["weight"]) for term in output["terms"]] == [1, -1]
    assert output["held_out"]["pascal-50s"]["correlations"]["blend"]["accuracy"] > 0.75


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metrics", "vocabulary_size", "--out", "b.json"], "cannot be a term"),
        (["--metrics", "dangling_endings", "--out", "b.json"], "Nothing can be learned"),
        (["--metrics", "good", "--out", "ratings.jsonl"], "would overwrite"),
        (["missing.jsonl", "--metrics", "good", "--out", "b.json"], "neither a file nor a named set"),
    ],
)
def test_fit_refuses_what_it_cannot_fit(arguments, message, capsys):
    assert main(["fit", str(write_lines(Path("ratings.jsonl"), ratings(range(9)))), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not Path("b.json").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "Upgrade CapWAP"),
        ('"high": 6.0', '"high": 2.0', "terms/1/high"),
        ('"length"', '"blend:weights=own.json"', "own.json: .* cannot be a term"),
        ('"length"', '"lenght"', "own.json: There is no metric"),
    ],
)
def test_a_faulty_file_is_named(old, new, message):
    Path("own.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        score(["a dog"], references=[["a dog"]], metrics="blend:weights=own.json")


def test_a_blend_says_when_a_term_has_changed_since_its_fit(capsys):
    assert "fitted with version 1 of length" in " ".join(str(score(["a"], references=[["a"]], metrics=SPEC)).split())
    fitted(capsys, write_lines(Path("ratings.jsonl"), ratings(range(20))), "--metrics", "good", "length")
    assert "Fit it again" not in str(score(["good"], metrics="blend:weights=blend.json"))
    registry.find("good").target.version = "new"
    assert "which now has version new" in " ".join(str(score(["good"], metrics="blend:weights=blend.json")).split())


def test_the_shipped_blend_holds_for_todays_version_of_each_term():
    """If this fails, run benchmarks/agreement/blend.py."""
    assert load_metrics("blend")["blend"].note(np.empty((0, 2))) == ""
