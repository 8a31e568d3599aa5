import json
import pickle
import shutil
import sys

import pytest
import safetensors.torch
import torch

from capwap_eval import CapwapWarning, InputError, Report
from capwap_eval.bench._main import main
from capwap_eval.toolkit import Prompt, load_captions, load_chat_model
from capwap_train._recipe.reading import load_recipe, parse_override
from capwap_train._vlm.data import load_splits
from capwap_train._vlm.tuning import Tuning
from support import ROOT, run
from tiny_tuning import logged, tune, write_world

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning"),  # a random model writes nonsense
]
LONG = {"grpo.steps": 16, "grpo.evaluate_every": 8}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return write_world(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="module")
def runs():
    return {}


@pytest.fixture
def tuned(recipe, runs):
    return runs.get("tuned") or runs.setdefault("tuned", tune(recipe, recipe.parent / "run", LONG))


def weights(path):
    return torch.cat([each.flatten().float() for _, each in sorted(safetensors.torch.load_file(path).items())])


def test_a_run_learns_and_logs_each_part(tuned):
    dev, rewards = logged(tuned, "dev/reward"), logged(tuned, "reward")
    assert list(dev) == [0, 8, 16]
    assert max(dev.values()) > dev[0] + 0.3
    assert rewards[16] > rewards[1] + 0.2
    parts = [logged(tuned, f"reward/{name}")[16] for name in ("early_letters", "answer_present")]
    assert sum(parts) == pytest.approx(rewards[16], abs=1e-6)
    assert list(logged(tuned, "learning_rate").values())[:3] == pytest.approx([0.01, 0.02, 0.02])
    assert not [each for each in tuned.rglob("*") if each.suffix in (".bin", ".pt", ".pth", ".pkl")]


def test_only_the_language_model_is_tuned_and_each_picture_is_encoded_once(tuned):
    names = safetensors.torch.load_file(tuned / "best/adapter_model.safetensors")
    assert len(names) == 2 * 7 * 2
    assert all("text_model" in each for each in names)
    assert len(list((tuned / "encodings").iterdir())) == 12


def test_the_report_has_the_shuffled_control_and_the_inspector(tuned):
    summary = json.loads((tuned / "report/summary.json").read_text())
    dev, found = logged(tuned, "dev/reward"), summary["scores"]["early_letters"]
    assert summary["best_step"] == max(dev, key=dev.get)
    assert found["after"] > found["before"] + 0.3
    assert found["after_shuffled"] == pytest.approx(found["after"])  # this reward never looks at the image
    own, other = (Report.load(tuned / f"report/before{each}.report.json").per_caption for each in ("", ".shuffled"))
    assert [each["caption"] for each in own] == [each["caption"] for each in other]
    assert all(one["image_id"] != two["image_id"] for one, two in zip(own, other, strict=True))
    assert "data:image/" in (tuned / "report/after.html").read_text()


@pytest.mark.parametrize(("model", "name"), [("run", "after"), ("run/best", "after"), ("model", "before")])
def test_the_caption_command_writes_what_the_report_has(tuned, tmp_path, model, name):
    asked = ["--prompt", "Say <end> it.", "--max-tokens", "8"] * (name == "before")
    folder, out = tuned.parent, tmp_path / "captions.jsonl"
    assert main(["caption", f"{folder}/photos", "--model", f"{folder}/{model}", "--out", str(out), *asked]) == 0
    assert set(load_captions(tuned / f"report/{name}.json")) < set(load_captions(out))


def test_a_killed_run_ends_as_an_unbroken_one_and_loads_no_pickle(recipe, tuned, tmp_path, monkeypatch):
    begin = Tuning.on_step_begin

    def stop(self, args, state, control, **rest):
        if state.global_step == 11:
            raise KeyboardInterrupt
        begin(self, args, state, control, **rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Tuning, "on_step_begin", stop)
        tune(recipe, tmp_path, LONG)
    monkeypatch.setattr(torch, "load", None)
    tune(recipe, tmp_path, LONG)
    assert logged(tmp_path, "reward") == logged(tuned, "reward")
    assert torch.equal(*(weights(each / "last.safetensors") for each in (tmp_path, tuned)))


def test_a_finished_run_goes_on_only_with_more_steps(recipe, tuned, tmp_path):
    out = shutil.copytree(tuned, tmp_path / "run")
    with pytest.raises(InputError, match=r"holds other work: grpo.learning_rate was 0.02 and is now 0.01"):
        tune(recipe, out, LONG | {"grpo.learning_rate": 0.01})
    with pytest.raises(InputError, match=r"holds other work: the (dev|train) data has changed"):
        tune(recipe, out, LONG | {"data.dev_questions": recipe.parent / "colours_dev.jsonl"})
    tune(recipe, out, LONG | {"grpo.steps": 17})
    assert list(logged(out, "reward")) == list(range(1, 18))
    (out / "last.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"Cannot use .*last.safetensors"):
        tune(recipe, out, LONG)


def test_the_model_as_it_was_can_be_the_best(recipe, tmp_path):
    tune(recipe, tmp_path, {"grpo.steps": 2, "grpo.select": {"answer_present": 1.0}, "grpo.kl_weight": 0.1})
    assert "the adapter changes nothing" in (tmp_path / "report/summary.md").read_text()
    assert load_captions(tmp_path / "report/before.json") == load_captions(tmp_path / "report/after.json")
    assert logged(tmp_path, "kl")[2] > 0


@pytest.mark.parametrize("kind", ["llava", "qwen2_vl"])
def test_other_architectures(tmp_path, kind):
    out = tune(write_world(tmp_path, kind), tmp_path / "run", {"grpo.steps": 2, "grpo.batch_size": 5})
    names = safetensors.torch.load_file(out / "last.safetensors")
    assert all("language_model" in each for each in names)
    assert all(each.any() for name, each in names.items() if name.endswith("lora_B.default.weight"))
    assert len(load_chat_model(str(out)).write([Prompt("Say it.", tmp_path / "photos/1.png")], 4)) == 1


def test_two_processes_share_a_run(recipe, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    settings = [f"out={tmp_path}", "reward=length", "report.metrics=length", "grpo.steps=2"]
    done = run(*launch, "--nproc-per-node", 2, "-m", "capwap_train", "run", recipe, "--set", *settings, cwd=ROOT)
    assert done.stdout.count("2 test images, before tuning") == 1
    assert list(logged(tmp_path, "reward")) == [1, 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward": "cidr"}, r"cidr.*cider"),
        ({"reward": "novel_sentences"}, r"the reward: .*needs train_captions"),
        ({"report.metrics": "novel_sentences"}, r"report: .*needs train_captions"),
        ({"trl.use_vlm": True}, r"no argument 'use_vlm'.*use_vllm"),
        ({"trl.hub_token": "hf_secret"}, r"trl.hub_token is set by the run itself"),
        ({"trl.beta": 0.1}, r"trl.beta is set by the run itself"),
        ({"rl.steps": 3}, r"there is no key 'rl'"),
        ({"grpo.candidates": 1}, r"grpo.candidates is 1"),
    ],
)
def test_a_fault_shows_before_anything_is_written(recipe, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        tune(recipe, tmp_path / "run", settings)
    assert not (tmp_path / "run").exists()


def test_a_damaged_picture_is_named_before_the_first_step(recipe, tmp_path):
    photos = shutil.copytree(recipe.parent / "photos", tmp_path / "photos")
    for each in photos.iterdir():
        each.write_bytes(each.read_bytes()[:40])
    with pytest.raises(InputError, match=r"Cannot read image .*\.png"):
        tune(recipe, tmp_path / "run", {"data.images": photos})


def test_a_damaged_test_picture_is_named_before_the_first_step_too(recipe, tmp_path):
    photos = shutil.copytree(recipe.parent / "photos", tmp_path / "photos")
    (photos / "17.png").write_bytes(b"cut")
    settings = {"data.images": photos, "data.test_questions": recipe.parent / "colours_test.jsonl"}
    with pytest.raises(InputError, match=r"Cannot read image .*17\.png"):
        tune(recipe, tmp_path / "run", settings)
    assert not (tmp_path / "run").exists()


def splits_of(recipe, **data):
    settings = {f"data.{key}": value if value == [] else recipe.parent / value for key, value in data.items()}
    settings |= {"reward": "answer_present", "report.metrics": "length"}
    found = load_splits(load_recipe(recipe, settings), "recipe.toml")
    return {name: sorted(int(key[:-4]) for key in each.pictures) for name, each in found.items()}, found


def test_dev_and_test_are_held_out_unless_they_have_files(recipe):
    held, _ = splits_of(recipe)
    assert [len(held[name]) for name in ("train", "dev", "test")] == [9, 1, 2]
    assert sorted(each for own in held.values() for each in own) == list(range(1, 13))
    named, found = splits_of(recipe, dev_questions="colours_dev.jsonl", test_references="captions_test.json")
    assert named == {"train": list(range(1, 13)), "dev": [13, 14, 15], "test": [16, 17, 18]}
    assert [list(found[name].tables) for name in ("dev", "test")] == [["qa_pairs"], ["references"]]
    alone, _ = splits_of(recipe, questions=[], references=[], test_references="captions_test.json")
    assert sorted(alone["train"] + alone["dev"]) == list(range(1, 16))
    with pytest.raises(InputError, match=r"12 images of the train files are in the test files too"):
        splits_of(recipe, test_questions="colours_train.jsonl")


def test_a_part_has_only_the_images_that_its_metrics_can_score(recipe, tmp_path):
    lines = (recipe.parent / "colours_train.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "some.jsonl").write_text("".join(lines[:6]))
    found, _ = splits_of(recipe, questions=tmp_path / "some.jsonl")
    assert {*found["train"], *found["dev"]} == set(range(1, 7)) - {*found["test"]}


def test_an_image_without_a_picture_is_counted(recipe, tmp_path):
    photos = shutil.copytree(recipe.parent / "photos", tmp_path / "photos")
    (photos / "3.png").unlink()
    with pytest.warns(CapwapWarning, match=r"has no picture for 1 image of .*: '?3'?\. They are left out"):
        assert 3 not in [each for own in splits_of(recipe, images=photos)[0].values() for each in own]


def test_a_recipe_is_of_one_kind_and_its_reward_replaces_the_default(tmp_path):
    assert load_recipe("vlm", dict([parse_override("reward=qa_f1")])).reward == {"qa_f1": 1}
    assert load_recipe("vlm", dict([parse_override("policy.prompt=2024")])).policy.prompt == "2024"
    (tmp_path / "both.toml").write_text('extends = ["vlm", "cpu"]')
    with pytest.raises(InputError, match=r'extends both "vlm" and'):
        load_recipe(tmp_path / "both.toml")


def test_an_adapter_that_is_pickled_or_does_not_fit_is_refused(tuned, tmp_path):
    adapter = shutil.copytree(tuned / "best", tmp_path / "adapter")
    path = adapter / "adapter_model.safetensors"
    tensors = safetensors.torch.load_file(path)
    safetensors.torch.save_file(dict(list(tensors.items())[1:]), path)
    with pytest.raises(InputError, match=r"do not fit its model|Cannot use"):
        load_chat_model(str(adapter)).write([Prompt("Say it.")], 2)
    path.unlink()
    (adapter / "adapter_model.bin").write_bytes(pickle.dumps(tensors))
    with pytest.raises(InputError, match=r"pickled weights could run code"):
        load_chat_model(str(adapter)).write([Prompt("Say it.")], 2)
