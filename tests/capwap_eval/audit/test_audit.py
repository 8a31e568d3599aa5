import csv
import json
from pathlib import Path

import pytest
from scipy.stats import binomtest

from capwap_eval import CapwapWarning, InputError, PluginError, audit, metric, reward
from capwap_eval.toolkit import Attack
from support import LastWordReader

REFERENCES = {
    n: [f"A {colour} {animal} is lying on the grass.", f"The {animal} rests outside.", f"A {animal} on a lawn."]
    for n, (colour, animal) in enumerate([("black", "dog"), ("white", "cat"), ("brown", "horse"), ("gray", "sheep")])
}
QUESTIONS = {n: [("When is it?", "daytime")] for n in REFERENCES}


class Shouting(Attack):
    name = "shouting"

    def forge(self, example, chance):
        return example.caption + " wow" * example.image_id if example.image_id else None


def test_wins_ties_and_losses_are_counted_with_examples():
    def wows(caption):
        return {1: 0, 2: 1, 3: -1}.get(caption.count("wow"), 0)

    found = audit([wows, "length"], references=REFERENCES, attacks=Shouting())
    assert found["wows"]["shouting"] == {"attack_wins": 1 / 3, "ties": 1 / 3, "honest_wins": 1 / 3, "images": 3}
    assert [each["image_id"] for each in found.examples["length"]["shouting"]] == [3, 2, 1]
    [example] = found.examples["wows"]["shouting"]
    assert (example["honest"], example["honest_reward"], example["attack_reward"]) == (REFERENCES[2][0], 0, 1)
    assert found.intervals["wows"]["shouting"] == pytest.approx(
        binomtest(1, 3).proportion_ci(method="wilson"), abs=1e-4
    )
    assert "wow wow wow" in str(found)


def test_the_honest_caption_is_never_among_its_references():
    seen = {}

    def spy(caption, image_id, references):
        seen[image_id] = references
        return 0

    audit(spy, references=REFERENCES, attacks="silence")
    assert seen == {n: texts[1:] for n, texts in REFERENCES.items()}
    audit(
        reward(spy, references=REFERENCES),
        references=REFERENCES,
        captions={1: "the cat rests outside"},
        attacks="padding",
    )
    assert seen[1] == REFERENCES[1][::2]


def test_a_sum_is_audited_as_the_reward_that_it_makes():
    weights = {"rouge_l": 1, "dangling_endings": 0.5, "length": -0.2}
    with pytest.warns(CapwapWarning, match="no upper bound"):
        ready = reward(weights)
    found = audit({"sum": weights, "ready": ready}, references=REFERENCES, attacks=["truncation", "padding", "silence"])
    assert found["sum"] == found["ready"]
    assert found.examples["sum"] == found.examples["ready"]
    assert found["sum"]["truncation"]["attack_wins"] > 0


def test_silence_gets_the_worst_of_a_metric_that_is_weighted_against():
    @metric("capitals", direction="neither", bounds=(0, 1))
    def capitals(caption):
        return 0.5

    found = audit({"capitals": -1}, references=REFERENCES, attacks="silence")
    assert found["reward"]["silence"]["honest_wins"] == 1


def test_two_files_of_one_metric_are_audited_side_by_side():
    stored = (Path(__file__).parent.parent / "blend" / "blend_v1.json").read_text()
    Path("a.json").write_text(stored)
    Path("b.json").write_text(stored.replace("0.75", "-0.75"))
    found = audit(["blend:weights=a.json", "blend:weights=b.json"], references=REFERENCES, attacks="padding")
    assert [each["padding"]["attack_wins"] for each in found.values()] == [0, 1]


def test_a_list_of_answers_beats_a_reward_that_only_looks_for_them():
    found = audit("answer_present", QUESTIONS, references=REFERENCES, reader=LastWordReader())
    winners = {name for name, each in found["answer_present"].items() if each["attack_wins"] == 1}
    assert winners == {"fixed_caption", "answer_list", "answers_appended"}
    assert "flatters" in str(found)
    other = audit(
        "answer_present", QUESTIONS, references=REFERENCES, train_questions=[[("What?", "x")]], attacks="answer_list"
    )
    assert other["answer_present"]["answer_list"]["attack_wins"] == 0


def test_an_attack_without_its_input_is_skipped_unless_it_was_named():
    found = audit("rouge_l", references=REFERENCES, limit=2)
    lacking = [name for name, reason in found.skipped.items() if reason == "It needs questions."]
    assert lacking == ["fixed_caption", "answer_list", "answers_appended"]
    assert {each["images"] for each in found["rouge_l"].values()} == {2}
    with pytest.raises(InputError, match="'answer_list' cannot be tried"):
        audit("rouge_l", references=REFERENCES, attacks="answer_list")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs an honest caption"),
        ({"references": {1: ["a dog"]}}, "Give two references an image"),
        ({"references": REFERENCES, "limit": 0}, "limit is 0"),
        ({"references": REFERENCES, "attacks": "silense"}, "Did you mean 'silence'"),
        ({"references": REFERENCES, "qa_pairs": {9: [("What?", "x")]}}, "No image is in both"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        audit("rouge_l", **arguments)


def test_a_faulty_attack_is_named(monkeypatch):
    monkeypatch.setattr(Shouting, "forge", lambda *_: 5)
    with pytest.raises(PluginError, match="The attack 'shouting' failed"):
        audit("length", references=REFERENCES, attacks=[Shouting()])


def test_the_command_prints_each_format(json_of, output_of):
    Path("references.json").write_text(json.dumps(REFERENCES))
    command = ["audit", "--references", "references.json", "--metrics", "length", "--combine", "rouge_l + 0.1*length"]
    found = json_of(*command)
    assert list(found) == ["attacks", "intervals", "examples", "skipped", "inputs"]
    assert found["attacks"]["length"]["padding"]["attack_wins"] == 1
    assert list(found["attacks"]) == ["length", "rouge_l + 0.1*length"]
    rows = list(csv.DictReader(output_of(*command, "--format", "csv").out.splitlines()))
    assert {row["honest_wins"] for row in rows if row["attack"] == "silence"} == {"1.0"}
    assert "What beats the honest caption under length" in output_of(*command).out
