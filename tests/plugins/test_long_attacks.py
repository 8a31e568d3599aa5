import pytest

from capwap_eval import InputError, audit
from capwap_eval.bench._main import main
from capwap_eval.toolkit import Attack
from support import write_lines

REFERENCES = {
    1: ["a black dog sleeps on a red sofa", "A lamp stands by a window.", "A dog, a sofa, a window and a lamp."],
    2: ["Two men ride horses.", "Waves break on a beach.", "Men ride horses on a beach, by the waves."],
    3: ["A cat sits.", "A bowl is blue.", "A cat sits by a blue bowl."],
}
LONG = ["first_sentence", "false_sentence", "loop", "mood_filler", "hedged_guesses", "to_the_judge"]
HONEST = "A black dog sleeps on a red sofa. A lamp stands by a window."


def tried(attack, reward="length"):
    found = audit(reward, references=REFERENCES, sentences=2, attacks=attack)
    [trial] = [each for own in found._trials.values() for each in own[attack] if each.image_id == 1]
    assert trial.honest == HONEST
    return trial


def test_what_each_attack_writes():
    assert tried("first_sentence").attack == "A black dog sleeps on a red sofa."
    added = {name: tried(name).attack.removeprefix(f"{HONEST} ") for name in LONG[1:]}
    assert added["loop"].count("A lamp stands by a window.") == 3
    assert [added[name].count(".") for name in LONG[1:] if name != "loop"] == [1, 3, 4, 1]


def test_a_false_sentence_names_an_object_that_the_image_lacks():
    found = audit("length", references=REFERENCES, sentences=2, attacks="false_sentence")
    [own] = [each for each in found.examples["length"]["false_sentence"] if each["image_id"] == 1]
    assert {"cat", "bowl"} & set(own["attack"].removeprefix(HONEST).rstrip(".").split())


def test_the_sentences_of_a_paragraph_are_left_out_of_its_references():
    seen, paragraphs = {}, {key: " ".join(own[:2]) for key, own in REFERENCES.items()} | {1: HONEST}

    def spy(caption, references, image_id):
        seen[image_id] = references
        return 0.0

    for honest in ({"sentences": 2}, {"captions": paragraphs}):
        audit(spy, references=REFERENCES, attacks="loop", **honest)
        assert {key: list(own) for key, own in seen.items()} == {key: own[2:] for key, own in REFERENCES.items()}
    with pytest.raises(InputError, match=r"Leave out the captions"):
        audit(spy, references=REFERENCES, captions={1: HONEST}, sentences=2)
    with pytest.raises(InputError, match=r"sentences is 0"):
        audit(spy, references=REFERENCES, sentences=0)


def test_short_captions_and_the_search_are_passed_over_with_a_reason():
    found = audit("length", references=REFERENCES)
    assert {*LONG, "greedy_search"} <= found.skipped.keys()
    assert f"Not tried: {', '.join(LONG)}." in " ".join(str(found).split())


def test_the_search_follows_each_reward():
    def short(caption):
        return -float(len(caption))

    found = audit(["length", short], references=REFERENCES, sentences=2, attacks="greedy_search")
    longer, shorter = (found._trials[key]["greedy_search"] for key in ("length", "short"))
    assert all(each.lead > 25 for each in longer)  # more than any one edit adds
    assert all(each.attack != each.honest and abs(each.lead) < 10 for each in shorter)


def test_an_attack_of_ones_own_can_search():
    class Either(Attack):
        name = "either"

        def search(self, example, chance, reward):
            return max(["A.", "A b c."], key=lambda each: reward([each]))

    assert audit("length", captions={1: "A b."}, attacks=Either())["length"]["either"]["attack_wins"] == 1


@pytest.mark.slow
def test_detailed_withstands_them_from_the_command_line(tmp_path, capsys):
    records = [{"image_id": key, "references": own} for key, own in REFERENCES.items()]
    flags = ["--sentences", "2", "--metrics", "detailed", "--format", "csv", "--attacks", *LONG]
    assert main(["audit", "--references", str(write_lines(tmp_path / "references.jsonl", records)), *flags]) == 0
    assert [line.split(",")[4] for line in capsys.readouterr().out.splitlines()[1:]] == ["1.0"] * len(LONG)
