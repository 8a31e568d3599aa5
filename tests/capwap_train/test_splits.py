import json
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capwap_eval import InputError
from capwap_train._splits import robust_split
from support import real_data

CAPTIONS = {
    **{number: ["A puppy runs.", "a dog"] for number in range(1, 7)},
    **{number: ["A man sits on a sofa.", "a person"] for number in range(7, 13)},
    13: ["A dog lies down.", "a couch"],
    14: ["A dog on a sofa.", "a pet"],
}


@pytest.fixture(autouse=True)
def captions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "captions.json").write_text(json.dumps(CAPTIONS))


@pytest.fixture
def split(command, tmp_path):
    def images_by_part(*flags, source="captions.json"):
        command("split", source, "--out", "out", *flags)
        parts = {name: (tmp_path / "out" / f"captions_{name}.json").read_text() for name in ("train", "dev", "test")}
        return {name: {int(each["image_id"]) for each in json.loads(text)} for name, text in parts.items()}

    return images_by_part


def test_a_pair_that_synonyms_name_across_captions_is_held_out(split, tmp_path):
    parts = split()
    assert (parts["train"], parts["dev"] | parts["test"], len(parts["dev"])) == (set(range(1, 13)), {13, 14}, 1)
    assert json.loads((tmp_path / "out" / "split.json").read_text())["held_out_pairs"] == [["couch", "dog"]]
    kept = json.loads((tmp_path / "out" / "captions_train.json").read_text())
    assert [each["caption"] for each in kept] == [text for number in range(1, 13) for text in CAPTIONS[number]]


def test_labels_bring_objects_of_other_kinds(split, tmp_path):
    texts = {key: [text.replace("dog", "widget") for text in each] for key, each in CAPTIONS.items()}
    (tmp_path / "captions.json").write_text(json.dumps(texts))
    (tmp_path / "objects.json").write_text(json.dumps({key: ["widget", "couch"] for key in CAPTIONS}))
    assert split("--objects", "objects.json")["train"] == set(range(1, 13))


@settings(max_examples=60)
@given(st.lists(st.sets(st.sampled_from("abcdef"), max_size=3), min_size=20, max_size=60))
def test_no_held_out_pair_is_trained_on_and_every_object_is(images):
    objects = {str(number): sorted(names) for number, names in enumerate(images)}
    try:
        of_image, pairs = robust_split(objects, 1, 2, 0)
    except InputError as error:
        assert "can be held out" in str(error)
        return
    for key, part in of_image.items():
        assert (part != "train") == any(set(pair) <= set(objects[key]) for pair in pairs)
    trained = Counter(name for key, part in of_image.items() if part == "train" for name in objects[key])
    assert all(
        2 * trained[name] >= count for name, count in Counter(each for names in images for each in names).items()
    )


def test_the_published_robust_layout(command, split, tmp_path):
    listed = {"train_id": [*range(1, 12), 500], "val_id": [12], "test_id": [13, 13]}
    (tmp_path / "robust.JSON").write_text(
        json.dumps({key: [{"img_id": n} for n in ids] for key, ids in listed.items()})
    )
    assert split("--split-file", "robust.JSON") == {"train": set(range(1, 12)), "dev": {12}, "test": {13}}
    assert "does not list 1 image" in command("split", "captions.json", "--out", "b", "--split-file", "robust.JSON").err


def test_karpathys_layout(split, tmp_path):
    names = ["train", "restval"] * 6 + ["val", "test"]
    images = [{"cocoid": number, "split": name} for number, name in enumerate(names, start=1)]
    (tmp_path / "DATASET_COCO.JSON").write_text(json.dumps({"dataset": "coco", "images": images}))
    assert split("--split-file", "DATASET_COCO.JSON") == {"train": set(range(1, 13)), "dev": {13}, "test": {14}}


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ({"test_id": [13]}, ["--split-file", "other.json"], "test_id holds 13"),
        (
            {"test_id": [{"img_id": 1}], "val_id": [{"img_id": 1}]},
            ["--split-file", "other.json"],
            "in both test and dev",
        ),
        ({"test_id": [{"img_id": 99}]}, ["--split-file", "other.json"], "lists none of the captions' images"),
        ({}, ["--split-file", "gone.json"], "gone.json"),
        ({}, ["--split-file", "other.json", "--dev", 3], "Leave out either"),
        ({}, ["--test", 9], "Only 2 images of 14 can be held out"),
        ({99: ["dog"]}, ["--objects", "other.json"], "labels none"),
        ({1: ["a cat"]}, ["other.json"], "has other captions in an earlier file"),
    ],
)
def test_faults(command, tmp_path, content, flags, message):
    (tmp_path / "other.json").write_text(json.dumps(content))
    assert message in command("split", "captions.json", *flags, "--out", "out", status=2).err
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(command, tmp_path):
    (tmp_path / "captions.json").rename("captions_dev.json")
    assert "would overwrite" in command("split", "captions_dev.json", "--out", ".", status=2).err


def test_dev_gets_its_size_and_test_little_more_than_its_own(split, tmp_path):
    things = "dog cat horse bus kite pizza bench clock boat cake laptop vase".split()
    pairs = [*combinations(things, 2)] * 3
    captions = {number: [f"A {one} near a {other}."] for number, (one, other) in enumerate(pairs)}
    (tmp_path / "captions.json").write_text(json.dumps(captions))
    parts = split("--dev", 10, "--test", 30)
    assert [len(parts[name]) for name in ("train", "dev", "test")] == [156, 10, 32]  # 14 whole pairs are held out
    assert not {pairs[number] for number in parts["train"]} & {pairs[number] for number in parts["dev"] | parts["test"]}


@pytest.mark.slow
def test_real_captions(split):
    parts = split("--dev", 50, "--test", 150, source=real_data("photos/captions_test.json"))
    assert (len(parts["dev"]), sum(map(len, parts.values()))) == (50, 1713)
    assert 150 <= len(parts["test"]) < 170
