import json
import shutil

import pytest
from PIL import Image

from capwap_eval import CapwapWarning, InputError, Metric, metric
from capwap_train import caption, train
from support import write_lines
from toy import log_of, weights_of

QUICK = {"mle.steps": 2}


def records_of(recipe, name):
    found = json.loads((recipe.parent / name).read_text())
    return [{"image_id": image_id, "caption": text} for image_id, texts in found.items() for text in texts]


@pytest.fixture(scope="module")
def plain(recipe):
    return train(recipe, QUICK | {"out": recipe.parent / "plain"})["mle"]


def test_columns_and_extract_give_the_run_of_the_plain_file(recipe, plain, tmp_path):
    settings = QUICK | {"out": tmp_path / "run", "columns.caption": "out.text", "extract": "<c>(.*)</c>\n"}
    for key, name in (("captions", "captions_train.json"), ("dev_captions", "captions_dev.json")):
        rows = [
            {"image_id": each["image_id"], "caption": "a decoy", "out": {"text": f"Well. <c>{each['caption']}</c>\n"}}
            for each in records_of(recipe, name)
        ]
        settings[f"data.{key}"] = write_lines(tmp_path / f"{key}.jsonl", rows)
    stage = train(recipe, settings)["mle"]
    assert weights_of(stage / "last") == weights_of(plain / "last")
    assert log_of(stage)[-1]["dev/bleu_1"] == log_of(plain)[-1]["dev/bleu_1"]
    with pytest.raises(InputError, match="holds other work: columns was"):
        train(recipe, settings | {"columns.image_id": "image_id"})
    with pytest.raises(InputError, match=r"No input has the column 'txet' for the caption"):
        train(recipe, QUICK | {"out": tmp_path / "other", "columns.caption": "txet"})


def test_unused_keys_are_not_stored_and_setting_one_later_is_noticed(recipe, plain):
    assert not {"columns", "extract"} & json.loads((plain / "stage.json").read_text())["conditions"].keys()
    assert train(recipe, QUICK | {"out": plain.parent, "extract": "none"})["mle"] == plain
    with pytest.raises(InputError, match="extract was 'auto' and is now 'plain'"):
        train(recipe, QUICK | {"out": plain.parent, "extract": "plain"})


def test_reasoning_is_not_trained_on_and_shards_are_fingerprinted(recipe, plain, tmp_path):
    rows = [
        each | {"caption": f"<think>Hm.</think>{each['caption']}"} for each in records_of(recipe, "captions_train.json")
    ]
    write_lines(tmp_path / "part-0.jsonl", rows[:10])
    write_lines(tmp_path / "part-1.jsonl", rows[10:])
    settings = QUICK | {"out": tmp_path / "run", "data.captions": tmp_path / "part-*.jsonl"}
    with pytest.warns(CapwapWarning, match=f"dropped from {len(rows)} captions"):
        assert weights_of(train(recipe, settings)["mle"] / "last") == weights_of(plain / "last")
    write_lines(tmp_path / "part-0.jsonl", rows[1:10])
    with pytest.raises(InputError, match=r"data\.captions has changed"), pytest.warns(CapwapWarning):
        train(recipe, settings)


def test_every_file_meets_the_pictures_that_the_captions_table_names(recipe, mle, tmp_path):
    """Image n is the photograph n + 1, so every id is also another picture's name."""
    features, start = shutil.copytree(recipe.parent / "features", tmp_path / "features"), tmp_path / "start"
    shutil.copytree(mle / "best", start)
    for path in (features / "features.json", start / "checkpoint.json"):
        source = '"grid", "model": "m", "revision": "r", "size": 56, "grid": 1'
        path.write_text(path.read_text().replace('"bottom-up"', source))
    seen = set()

    @metric("spy", bounds=(0, 1))
    def spy(caption, image_id, references, qa_pairs, photo):
        seen.add((image_id, references[0], qa_pairs[0].answers[0], photo))
        return 0

    ids = range(1, 13)
    coco = {
        "images": [{"id": n, "file_name": f"{n + 1}.jpg"} for n in ids],
        "annotations": [{"image_id": n, "caption": f"photo {n + 1}"} for n in ids],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    others = write_lines(
        tmp_path / "q.jsonl", [{"image_id": n, "question": "Which?", "answer": n + 1, "photo": n + 1} for n in ids]
    )
    data = {"features": features, "captions": tmp_path / "coco.json", "questions": others, "fields": others}
    train(
        recipe,
        {"out": tmp_path / "run", "start": start, "stages": ["rl"], "data": data, "rl.reward": "spy", "rl.steps": 1},
    )
    assert seen == {(str(n + 1), f"photo {n + 1}", str(n + 1), n + 1) for n in ids}
    by_picture = {each["image_id"]: each["caption"] for each in caption(start, features, beams=1)}
    expected = [{"image_id": n, "caption": by_picture[n + 1]} for n in ids]
    assert caption(start, features, only=tmp_path / "coco.json", beams=1) == expected


def test_pictures_that_differ_in_their_extension_are_never_merged(command, recipe, mle, tmp_path):
    twins = write_lines(
        tmp_path / "twins.jsonl", [{"image_id": f"1.{end}", "caption": "a pet"} for end in ("jpg", "png")]
    )
    features = recipe.parent / "features"
    for words in (
        ["run", recipe, "--set", f"out={tmp_path / 'run'}", f"data.captions={twins}"],
        ["split", twins, "--out", tmp_path / "split"],
        ["caption", mle, features, "--only", twins],
        ["diagnose", mle, features, twins],
    ):
        assert "'1.jpg' and '1.png' differ only in their extension" in command(*words, status=2).err


def test_the_commands_take_columns_and_extract(command, recipe, mle, tmp_path):
    rows = [{"photo": n, "image_id": 999 + n, "reply": f"Caption: a dog {n}"} for n in (1, 2, 3)]
    own, columns = write_lines(tmp_path / "own.jsonl", rows), ["--columns", "image_id=photo", "caption=reply"]
    printed = command("caption", mle, recipe.parent / "features", "--only", own, "--beams", 1, *columns).out
    assert [each["image_id"] for each in json.loads(printed)] == [1, 2, 3]
    parts = {name: [{"img_id": n}] for n, name in enumerate(("train_id", "val_id", "test_id"), start=1)}
    (tmp_path / "parts.json").write_text(json.dumps(parts))
    flags = ["--out", tmp_path / "split", "--split-file", tmp_path / "parts.json", "--extract", "Caption: (.*)"]
    command("split", own, *flags, *columns)
    assert json.loads((tmp_path / "split" / "captions_dev.json").read_text()) == [{"image_id": 2, "caption": "a dog 2"}]
    assert (
        "No input has the column 'foto'"
        in command("split", own, *flags, "--columns", "image_id=foto", "caption=reply", status=2).err
    )


def test_a_reward_asks_the_recipes_judge_and_is_not_resumed_under_another(recipe, plain, tmp_path, chat_server):
    asked = []

    @metric()
    class Judged(Metric):
        name, needs, bounds = "judged", ("image",), (0, 1)

        def prepare(self, corpus):
            asked.append(corpus.chat_model().signature["model"])

        def measure(self, examples):
            return [0] * len(examples)

    for each in records_of(recipe, "captions_train.json"):
        Image.new("RGB", (1, 1)).save(tmp_path / f"{each['image_id']}.png")
    chat_server.models = [{"id": "small"}, {"id": "large"}]
    settings = {"out": tmp_path / "run", "start": plain, "stages": ["rl"], "data.images": tmp_path, "rl.steps": 1}
    settings |= {"rl.reward": "judged", "rl.select": "bleu_1"}
    train(recipe, settings | {"judge.model": f"{chat_server.url}#small"})
    assert asked == ["small"]
    with pytest.raises(InputError, match="holds other work: judge was"):
        train(recipe, settings | {"judge.model": f"{chat_server.url}#large"})
