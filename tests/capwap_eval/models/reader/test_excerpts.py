from hypothesis import given
from hypothesis import strategies as st

from capwap_eval._models.reader.excerpts import MOST, excerpt
from support import LONG_MARKDOWN


def test_a_short_caption_is_read_whole():
    assert excerpt("A dog. A cat.", "What is red?", ["sofa", "bus"]) == "A dog. A cat."


def test_the_clause_that_bears_on_the_question_is_found_at_any_depth():
    found = excerpt(LONG_MARKDOWN, "What colour is the umbrella?", ["purple", "green"])
    assert found.endswith("The umbrella by the door is purple.")
    assert "purple" in excerpt(LONG_MARKDOWN, "What leans on the wall?", ["an umbrella", "a broom"])
    assert "purple" not in excerpt(LONG_MARKDOWN, "How does the room feel?", ["calm", "busy"])


@given(st.lists(st.sampled_from("red dog sofa, cat. it; ? .".split()), min_size=1, max_size=200))
def test_an_excerpt_is_never_empty_or_long_and_keeps_the_order(words):
    found, left = excerpt(" ".join(words), "Which dog?", ["red", "cat"]).split(), iter(words)
    assert 0 < len(found) <= MOST
    assert all(each in left for each in found)
