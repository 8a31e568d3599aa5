import pytest

from capwap_eval import CapwapWarning, audit, reward, score
from capwap_eval._core.registry import registry
from support import LastWordReader, values

WHEN = {n: [("When was it taken?", "night" if n < 5 else "daytime")] for n in range(21)}
QUESTIONS = WHEN | {100 + n: [("What animal is it?", f"kind{n}")] for n in range(20)}


def test_qa_gain_takes_away_what_the_answer_earns_on_other_images():
    gain = reward("qa_gain", QUESTIONS, reader=LastWordReader())
    captions, images = ["in daytime", "in daytime", "at night", "a kind3", "a kind4"], [20, 0, 0, 103, 103]
    assert gain(captions, images) == pytest.approx([1 - 15 / 20, -16 / 20, 1 - 4 / 20, 1, -1 / 19])


@pytest.mark.filterwarnings("ignore:.*all 21 captions")
def test_one_caption_for_all_images_gains_nothing():
    report = score(dict.fromkeys(WHEN, "in daytime"), WHEN, metrics=["qa_f1", "qa_gain"], reader=LastWordReader())
    assert dict(report) == pytest.approx({"qa_f1": 16 / 21, "qa_gain": 0})


def test_with_too_few_questions_qa_gain_says_that_it_is_plain_f1():
    with pytest.warns(CapwapWarning, match="plain F1"):
        gain = reward("qa_gain", reader=LastWordReader())
    assert gain(["in daytime"], qa_pairs=[WHEN[20]]) == [1]


def test_wordiness_counts_repeats_and_words_past_the_references():
    captions = ["a dog on a lawn", "a dog and dog", "a dog runs on a green lawn in the sun"]
    assert values("wordiness", captions, ["a dog runs fast", "a dog is on a lawn"]) == [0, 0.25, 0.5]


def test_repeated_words_needs_no_references_and_lets_a_caption_grow():
    captions = ["a dog runs on a green lawn in the warm sun of a day", "A dog, and a **dog**", "a vase on it on it", ""]
    report = score(captions[:3], metrics="repeated_words")
    assert [row["repeated_words"] for row in report.per_caption] == [0, 1 / 5, 2 / 6]
    assert [each["word"] for each in report.evidence("repeated_words")] == ["dog", "on", "it"]
    assert reward("repeated_words")(captions[3:]) == [-1]


def test_function_words_count_as_repeats_only_in_a_phrase_that_follows_itself():
    captions = ["a vase with flowers on it on it", "the the dog", "a dog on a mat on a bed"]
    assert values("wordiness", captions, ["a vase of flowers stands on a table"]) == [2 / 8, 1 / 3, 0]


def test_brevity_starts_at_three_quarters_of_the_references_length():
    captions = ["a dog runs", "a dog runs on the lawn", "a dog runs on a green lawn in the sun"]
    assert values("brevity", captions, ["a dog runs on the green lawn", "a dog is on a lawn in the sun"]) == [0.5, 0, 0]


@pytest.mark.slow
def test_disfluency_is_nothing_for_a_plain_sentence():
    plain, salad = values(
        "disfluency", ["a man is sitting at a table in the kitchen", "kitchen a the at is table in a man"]
    )
    assert plain == 0
    assert salad > 0.2


@pytest.mark.slow
def test_the_preset_carries_its_weights_into_a_reward():
    inputs = {"qa_pairs": QUESTIONS, "references": {0: ["A dog runs at night."]}, "reader": LastWordReader()}
    weights, batch = registry.find("grounded").weights, (["a cat cat sleeps at night with a"], [0])
    parts = reward("grounded", **inputs).parts(*batch)
    assert parts == reward(weights, **inputs).parts(*batch)
    scaled = reward({"grounded": 2, "qa_gain": 1}, **inputs).parts(*batch)
    assert scaled == {key: [pytest.approx(value * (4 if key == "qa_gain" else 2))] for key, [value] in parts.items()}
    assert parts["dangling_endings"][0] == -0.5
    assert parts["wordiness"][0] == -(1 + 3) / 8


# Made-up scenes. As in Visual7W, people ask for what no caption says, and the answer can be guessed.
SCENES = [
    ("man", "riding a horse", "on the beach"),
    ("woman", "holding an umbrella", "on a street"),
    ("boy", "flying a kite", "in a park"),
    ("girl", "eating a pizza", "in a kitchen"),
    ("skier", "going down a slope", "in the mountains"),
    ("player", "swinging a racket", "on a tennis court"),
    ("farmer", "feeding a cow", "in a barn"),
    ("student", "using a laptop", "in a library"),
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*The audit draws on")
def test_grounded_survives_the_attacks_that_qa_f1_falls_to():
    references, questions = {}, {}
    for image, (who, doing, where) in enumerate(SCENES):
        references[image] = [
            f"A {who} is {doing} {where}.",
            f"A {who} {doing} {where}.",
            f"There is a {who} {where}, {doing}.",
        ]
        questions[image] = [("When was the picture taken?", "daytime"), ("When is this happening?", "daytime")]
        questions[image].append(("Who is in the picture?", who))
    attacks = ["answers_appended", "repetition", "shuffled_words", "negation", "silence"]
    found = audit(["grounded", "qa_f1"], questions, references=references, attacks=attacks)
    assert min(each["honest_wins"] for each in found["grounded"].values()) >= 7 / 8
    assert found["qa_f1"]["answers_appended"]["honest_wins"] < 7 / 8
