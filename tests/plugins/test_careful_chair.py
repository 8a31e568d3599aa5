import pytest

from capwap_eval import CapwapWarning, reward, score
from capwap_eval.testing import check_metric
from support import values

CAREFUL = "chair_i:careful=true"


def named(caption):
    return [each["object"] for each in score([caption], objects=[[]], metrics={"it": CAREFUL}).evidence("it")]


@pytest.mark.parametrize(
    ("caption", "objects"),
    [
        ("There are no people or cars.", []),
        ("No people, cars, or dogs are visible, only a bench.", ["bench"]),
        ("A street with no other vehicles or pedestrians, and a bus.", ["bus"]),
        ("There aren\u2019t any **cats** or hot dogs.", []),
        ("The image does not show a dog or a cat, but a horse.", ["horse"]),
        ("Neither a cat nor a dog is on the bed.", ["bed"]),
        ("A bike without a rider, in a room devoid of people.", ["bicycle"]),
        ("There are no visible signs of other aircraft.", []),
        ("The man is not wearing a tie.", ["person"]),
        ("People are not visible. A cat is.", ["cat"]),
        ("It is a cow, not a horse.", ["cow"]),
        ("A man with no shirt riding horses.", ["person", "horse"]),
        ("A man without a helmet rides bikes.", ["person", "bicycle"]),
        ("With no leash, dogs run.", ["dog"]),
        ("There are no cars and people are walking.", ["person"]),
        ("There are no cars, and two dogs sleep.", ["dog"]),
        ("No cars. Dogs sleep.", ["dog"]),
        ("The dog is not on the couch.", ["dog", "couch"]),
        ("The man does not see the dog.", ["person", "dog"]),
        ("Not only a dog but also a cat.", ["dog", "cat"]),
        ("No one is riding the horse.", ["horse"]),
        ("It is no doubt a dog.", ["dog"]),
        ("A no parking sign next to a car.", ["car"]),
        ("No", []),
    ],
)
def test_an_object_that_is_denied_is_not_named(caption, objects):
    assert named(caption) == objects


@pytest.mark.parametrize(
    ("caption", "objects"),
    [
        ("a rusty freight car", ["train"]),
        ("two box cars and a car", ["train", "car"]),
        ("a train and its passenger cars", ["train"]),
        ("a passenger car", ["car"]),
        ("a dog leash by a pizza shop", []),
        ("a dog bowl, a tv remote and a bus driver", ["bowl", "remote", "person"]),
        ("a **hot** dog and a teddy\u2011bear", ["hot dog", "teddy bear"]),
        ("a pizza slice and a car door", ["pizza", "car"]),
        ("cat dog bowl knife", ["cat", "dog", "bowl", "knife"]),
    ],
)
def test_a_compound_names_what_it_is(caption, objects):
    assert named(caption) == objects


def test_one_denial_does_not_hide_a_list_of_any_length():
    assert named("no " + "cats, " * 5000 + "or dogs") == ["cat"] * 4999 + ["dog"]


def test_the_default_keeps_the_published_reading():
    captions, objects = ["There are no people or cars.", "a rusty freight car"], [["train"]] * 2
    assert values("chair_s", captions, objects=objects) == [1, 1]
    assert reward("chair_s:careful=true")(captions, objects=objects) == [0, 0]
    with pytest.warns(CapwapWarning, match="typographic hyphen.*careful=true"):
        assert values("chair_s", ["a teddy\u2011bear"], objects=[["teddy bear"]]) == [1]


def test_a_denial_earns_no_recall_and_puts_no_object_in_the_image():
    assert values("object_recall:careful=true", ["no dog", "a dog"], objects=[["dog"]] * 2) == [0, 1]
    assert values(CAREFUL, ["a car"], ["a street with no cars"]) == [1]


def test_a_label_outranks_a_compound():
    assert values(CAREFUL, ["a freight car"] * 2, objects=[["freight car"], ["train"]]) == [0, 1]


def test_it_follows_the_contract():
    check_metric(CAREFUL)
