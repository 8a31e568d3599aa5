import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capwap_eval.toolkit import load_captions, set_up
from capwap_plugins.pictures.claims import split_claims
from capwap_plugins.pictures.sentences import sentence_spans
from capwap_plugins.scene_graphs.parser import SpacyModel
from support import real_data

pytestmark = pytest.mark.slow

WORDS = """a an the no not two dog dogs man red sofa is are holding on of with and , . it they that "STOP" says without
    beautiful image shows ( ) ** 1. # n't 's yes perhaps left front 狗""".split()


def claims_of(caption):
    return split_claims(caption, set_up(SpacyModel()))


def marked(caption):
    return {each.text: caption[each.start : each.end] for each in claims_of(caption)}


def test_each_claim_is_marked_at_what_it_adds():
    assert marked("A black dog sleeps on a red sofa.") == {
        "There is a dog.": "dog",
        "There is a black dog.": "black",
        "There is a dog sleeping on a sofa.": "sleeps on",
        "There is a sofa.": "sofa",
        "There is a red sofa.": "red",
    }


@pytest.mark.parametrize(
    ("caption", "claim"),
    [
        ("Two women are sitting at a table.", "There are two women."),
        ("Two women are sitting at a table. They are holding glasses.", "There are women holding glasses."),
        ("There are no people in the image.", "There are no people."),
        ("The man is not wearing a hat.", "There is no man wearing a hat."),
        ('A sign that says "STOP" stands by the road.', 'There is the text "STOP".'),
        ("It is raining.", "It is raining."),
        ("The man might be holding a knife.", "There is a knife."),
        ("dog", "There is a dog."),
        ("A croissant and a newspaper lie next to the cup.", "There is a croissant."),
    ],
)
def test_claims_stand_alone(caption, claim):
    assert claim in marked(caption)


def test_a_thing_that_a_sentence_takes_for_granted_is_judged_with_what_is_said_of_it():
    assert marked("The dog is black.") == {"There is a black dog.": "dog is black"}
    assert marked("There is a dog. The dog is black.") == {"There is a dog.": "dog", "There is a black dog.": "black"}
    assert marked("The dog is adorable.") == {"There is a dog.": "dog"}


def test_what_is_denied_is_not_claimed_to_be_there():
    assert "There is a hat." not in marked("The man is not wearing a hat.")
    assert "There are people." not in marked("There are no people in the image.")


@pytest.mark.parametrize("text", ["A beautiful, peaceful scene.", "The mood is warm and inviting.", "yes yes yes", ""])
def test_opinion_is_set_aside(text):
    assert marked(text) == {}
    assert marked(f"A dog sleeps on a sofa. {text}") == marked("A dog sleeps on a sofa.")


@pytest.mark.parametrize(
    "other",
    [
        "a black dog sleeps on a red sofa",
        "A BLACK DOG SLEEPS ON A RED SOFA!",
        "- A **black dog** sleeps on a red sofa .",
    ],
)
def test_typography_changes_no_claim(other):
    assert marked(other).keys() == marked("A black dog sleeps on a red sofa.").keys()


def test_a_loop_claims_no_more_than_its_first_turn():
    assert claims_of("A dog sleeps on a sofa. " * 200) == claims_of("A dog sleeps on a sofa.")


def test_sentences_end_at_stops_and_list_marks_but_not_at_abbreviations():
    text = "## Scene - Mr. Smith waves. 1. A bus waits! Is it 3.5 m high?"
    assert [text[a:b] for a, b in sentence_spans(text)] == [
        "Scene",
        "Mr. Smith waves.",
        "A bus waits!",
        "Is it 3.5 m high?",
    ]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join))
def test_any_words_give_distinct_claims_with_places_in_the_caption(caption):
    claims = claims_of(caption)
    assert all(0 <= each.start < each.end <= len(caption) for each in claims)
    assert len({(each.kind, each.content.lower()) for each in claims}) == len(claims)


def test_a_models_paragraphs_give_small_claims():
    claims = [each for _, text in load_captions(real_data("systems_long/llava.json"))[:40] for each in claims_of(text)]
    assert len(claims) > 40 * 15
    assert max(len(each.text.split()) for each in claims) <= 20
