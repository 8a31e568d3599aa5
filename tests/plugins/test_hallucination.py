import pytest

from capwap_eval import CapwapWarning, InputError, Report, reward, score
from capwap_plugins.hallucination.vocabulary import built_in
from support import real_data, values


def named(caption, metric="chair_i"):
    """The objects that a caption names: where the image holds none, all are hallucinated."""
    return [each["object"] for each in score([caption], objects=[[]], metrics={"it": metric}).evidence("it")]


@pytest.mark.parametrize(
    ("caption", "objects"),
    [
        ("an orange cat", ["cat"]),
        ("a hot dog", ["hot dog"]),
        ("a teddy bear", ["teddy bear"]),
        ("a baby elephant", ["elephant"]),
        ("an orange and white kitten", ["cat"]),
        ("a black and orange bus", ["bus"]),
        ("the vase is orange", ["vase"]),
        ("an orange and a banana", ["orange", "banana"]),
        ("an orange sitting on a table", ["orange", "dining table"]),
        ("a bowl of oranges, and a slice of orange", ["bowl", "orange", "orange"]),
        ("a mother and her baby giraffe", ["giraffe"]),
        ("a baby polar bear", ["bear"]),
        ("a baby and a dog", ["person", "dog"]),
        ("a passenger train on train tracks", ["train"]),
        ("a commuter bus and a commuter", ["bus", "person"]),
        ("a toilet seat and toilet paper", ["toilet"]),
        ("Two MEN, three buses, knives and mice", ["person", "bus", "knife", "mouse"]),
        ("hot-dogs by a bear-shaped cake", ["hot dog", "cake"]),
        ("it is hot, dogs pant", ["dog"]),
        ("**Dog**'s puppies", ["dog", "dog"]),
    ],
)
def test_mentions(caption, objects):
    assert named(caption) == objects


def test_the_built_in_table_has_cocos_80_objects():
    categories = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
        stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack,
        umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
        skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple,
        sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table,
        toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book,
        clock, vase, scissors, teddy bear, hair drier, toothbrush""".split(",")
    assert len(categories) == 80
    assert set(built_in().objects.values()) == set(map(str.strip, categories))


def test_pooling_and_evidence():
    captions = {1: "A dog, a kitten and a cat.", 2: "A man.", 3: "A view."}
    report = score(captions, objects={1: ["dog", "couch"], 2: ["person"], 3: ["bus"]})
    assert dict(report) == pytest.approx({"chair_s": 1 / 3, "chair_i": 2 / 4, "object_recall": 2 / 4, "length": 11 / 3})
    assert [(each["word"], each["object"]) for each in report.evidence("chair_i")] == [
        ("kitten", "cat"),
        ("cat", "cat"),
    ]


def test_the_truth_is_the_labels_and_what_the_references_name():
    caption = ["a dog on a sofa"]
    assert values("chair_i", caption, objects=[["dog"]]) == [0.5]
    assert values("chair_i", caption, ["a couch"]) == [0.5]
    assert values("chair_i", caption, ["a couch"], objects=[["dog"]]) == [0]
    assert reward("chair_i")(caption, references=[["a couch"]]) == [-0.5]


def test_an_image_without_labels_is_left_out_and_not_judged_by_its_references_alone():
    inputs = {"objects": {1: ["dog"]}, "references": {1: ["a dog"], 2: ["a pet"]}}
    with pytest.warns(CapwapWarning, match="1 with a caption but no objects"):
        assert score({1: "a dog", 2: "a cat"}, **inputs, metrics="chair_s")["chair_s"] == 0
    with pytest.raises(InputError, match=r"image 2.*has no objects"):
        reward("chair_s", **inputs)(["a cat"], [2])


def test_without_objects_or_references_it_names_both():
    with pytest.raises(InputError, match=r"needs objects or references.*--objects.*--references"):
        score(["a dog"], metrics="chair_s")
    with pytest.raises(InputError, match="needs objects or references"):
        reward("chair_s")(["a dog"])


def test_silence_does_not_win(tmp_path):
    with pytest.warns(CapwapWarning, match="empty caption"):
        silent = score([""], objects=[["dog"]], metrics="chair_s")
    wrong = score(["a dog and a cat"], objects=[["dog"]], metrics="chair_s")
    assert "object_recall (0.00) and length (0.00)" in str(silent)
    assert "object_recall (100.00) and length (5.00)" in str(wrong)
    wrong.save(tmp_path / "report.json")
    assert str(Report.load(tmp_path / "report.json")) == str(wrong)
    assert reward("chair_i", objects={1: ["dog"]})(["", "a dog and a cat"], [1, 1]) == [-1, -0.5]


def test_the_users_labels_extend_the_vocabulary():
    objects = {1: ["Floor_Lamp", "coffee table"], 2: ["sofa", "shelves", "shelf"]}
    report = score({1: "floor lamps by a coffee table", 2: "a couch, a shelf and a floor lamp"}, objects=objects)
    assert [each["object"] for each in report.evidence("chair_i")] == ["floor lamp"]
    assert report["object_recall"] == 1


def test_a_name_matches_in_either_form_of_unicode(tmp_path):
    (tmp_path / "mine.txt").write_text("cafe\u0301, bistro", encoding="utf-8")
    assert named("a caf\u00e9", f"chair_i:synonyms={tmp_path / 'mine.txt'}") == ["caf\u00e9"]


def test_labels_that_come_with_a_batch_touch_only_their_own_caption():
    made = reward({"chair_s": 1, "object_recall": 1})
    assert made(["a lamp", "a lamp and a dog"], objects=[["lamp"], ["dog"]]) == [1, 1]


@pytest.mark.parametrize(
    "content",
    [
        b"lamp, lantern\ncouch, big sofa\n",
        b"\xef\xbb\xbfLamp;Lantern;\r\n\r\nCouch;Big Sofa;\r\n",
        '# mine\n"lamp"\t"lantern"\ncouch\t big  sofa \n'.encode("utf-16"),
    ],
)
def test_a_synonym_file_replaces_the_table(tmp_path, content):
    (tmp_path / "mine.txt").write_bytes(content)
    assert named("lanterns, a dog and a big sofa", f"chair_i:synonyms={tmp_path / 'mine.txt'}") == ["lamp", "couch"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cup, mug\nvase, mug", "line 2: 'mug' names both 'cup' and 'vase'"),
        ("\n", "names no object"),
        ('{"cup": ["mug"]}', "line 1: this is not a plain list"),
        ("cup: mug", "line 1: this is not a plain list"),
        ("word " * 13, "line 1: a name has more than 12 words"),
    ],
)
def test_a_bad_synonym_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.txt").write_text(content)
    with pytest.raises(InputError, match=f"mine.txt.*{message}"):
        named("a cup", f"chair_i:synonyms={tmp_path / 'mine.txt'}")


@pytest.mark.parametrize(
    ("caption", "objects"),
    [
        ("a baby elephant and a baby", ["elephant", "person"]),
        ("a passenger train on train tracks", ["train"]),
        ("a toilet with its seat up", ["toilet"]),
        ("an orange seat", ["orange", "chair"]),
    ],
)
def test_a_synonym_file_gets_the_original_scripts_rules_and_no_others(tmp_path, caption, objects):
    (tmp_path / "mine.txt").write_text("person, baby, passenger\nchair, seat\nelephant\ntrain\ntoilet\norange")
    assert named(caption, f"chair_i:synonyms={tmp_path / 'mine.txt'}") == objects


@pytest.mark.slow
@pytest.mark.parametrize(("system", "sentences", "instances"), [("regular", 0.446, 0.1270), ("deco", 0.416, 0.1015)])
def test_the_original_file_gives_the_original_figures(system, sentences, instances):
    folder = real_data("chair")
    metrics = {name: f"{name}:synonyms={folder / 'synonyms.txt'}" for name in ("chair_s", "chair_i")}
    report = score(folder / f"llava15_{system}.jsonl", metrics=metrics)
    assert report["chair_s"] == pytest.approx(sentences, abs=0.01)
    assert report["chair_i"] == pytest.approx(instances, abs=0.005)


@pytest.mark.parametrize(
    ("metric", "phrases"),
    [("chair_i", ["Teddy\nbears", "car", "Kite"]), ("chair_s:careful=true", ["Teddy\nbears", "Kite"])],
)
def test_an_invented_object_has_its_place_in_the_caption_as_written(metric, phrases):
    caption = "\u0130\u0130 🐕 A toy\u200b.  A **dog**, two Teddy\nbears and no car. A gizmo; a Kite."
    found = score([caption], objects=[["dog", "gizmo"]], metrics=metric).evidence(metric)
    assert [each["caption"][each["start"] : each["end"]] for each in found] == phrases
    assert {each["supported"] for each in found} == {False}
