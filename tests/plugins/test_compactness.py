import gzip

import numpy as np
import pytest

from capwap_eval import InputError
from capwap_plugins.hallucination.swaps import Substitutes, first_slot, names
from capwap_plugins.learned import compactness
from capwap_plugins.learned._compactness import glove_vectors, spacy_vectors

PLACES = {"dog": 0, "puppy": 1, "poodle": 3, "cat": 10, "kitten": 14, "bike": 30, "bicycle": 30.5}
LINES = "the 9 9\n" + "".join(f"{word} {place} 1.5\n" for word, place in PLACES.items())
CAPTIONS = {number: f"a {word} on the grass" for number, word in enumerate([*PLACES] * 6)} | {99: "just grass"}


def meaning(caption):
    return float(PLACES[caption.split()[1]])


def blind(caption):
    return 1.0


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text(LINES)
    return tmp_path / "glove.txt"


def test_a_reward_that_follows_the_vectors_is_perfectly_compact(glove):
    references = {key: ["a dog"] for key in CAPTIONS}
    found = compactness(CAPTIONS, [meaning, blind, "bleu_1"], vectors=glove, references=references)
    assert found["vectors"] == "glove.txt"
    for kind in ("similar", "distinct"):
        assert found[kind]["meaning"] == {
            "pearson": pytest.approx(1),
            "interval": pytest.approx((1, 1)),
            "captions": 42,
        }
        assert found[kind]["blind"]["pearson"] is None
        assert found[kind]["bleu_1"]["pearson"] < 0.5


@pytest.mark.slow
def test_without_a_file_spacys_vectors_are_used_and_named():
    assert compactness(CAPTIONS, meaning)["vectors"] == "spaCy en_core_web_md-3.8.0"
    found = spacy_vectors(["dog", "puppy", "bicycle", "zzqxzz"])
    assert np.linalg.norm(found["dog"] - found["puppy"]) < np.linalg.norm(found["dog"] - found["bicycle"])
    assert "zzqxzz" not in found


def test_the_first_object_is_replaced_in_its_number_and_with_its_article():
    assert first_slot("A Dog and a cat").filled("elephant") == "An elephant and a cat"
    assert first_slot("a hot dog by an elephant").filled("cow") == "a hot dog by a cow"
    assert first_slot("a plain wall") is None
    substitutes = Substitutes(["men", "people", "man", "dogs", "dog", "cats", "wall"], 0)
    assert substitutes.similar(names()["men"]) == "people"
    assert substitutes.similar(names()["man"]) is None
    assert substitutes.distinct(names()["men"], {"cat"}) == "dogs"


@pytest.mark.parametrize(
    "content",
    [
        LINES.replace("\n", "\r\n").encode("utf-8-sig"),
        LINES.replace(" ", "\t").encode("utf-16"),
        gzip.compress(LINES.encode()),
        f"8 2\n. . . 1 2\ncat name@domain.com 1 2\n\n{LINES}dog 7 7".encode(),
    ],
    ids=["bom", "utf-16", "gzip", "odd lines"],
)
def test_a_file_as_people_have_it(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    found = glove_vectors(tmp_path / "vectors", names())
    assert {word: list(vector) for word, vector in found.items()} == {word: [at, 1.5] for word, at in PLACES.items()}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"dog 1 2\ncat 1", "line 2: 'cat' is not followed by a whole vector"),
        (b"dog 1 nan", "line 1"),
        (b"dog one two", "line 1"),
        (b"the 1 2", "no name of an object"),
        (gzip.compress(LINES.encode())[:30], "Cannot read"),
        (b"x" * 2**21, "a line of over"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named(glove, content, message):
    glove.write_bytes(content)
    with pytest.raises(InputError, match=rf"(?=.*glove\.txt).*{message}"):
        compactness(CAPTIONS, meaning, vectors=glove)


def test_captions_without_objects_are_refused(glove):
    with pytest.raises(InputError, match="No caption names"):
        compactness({1: "grass"}, meaning, vectors=glove)
