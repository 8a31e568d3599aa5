import json
import shutil
import sys

import pandas as pd
import pytest

from benchmarks.reproductions.drawings import write_annotations, write_pictures
from capwap_eval import metric
from capwap_eval.bench._main import main as capwap_bench
from support import write_lines
from toy import log_of


@pytest.mark.slow
def test_the_smoke_recipe_goes_from_photographs_to_a_scored_file(command, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pictures(tmp_path / "photos", write_annotations(tmp_path, {"train": 12, "dev": 12}))
    command("features", "photos", "--out", "features", "--size", 56, "--grid", 2)
    files = {"captions": "captions_train.json", "questions": "colours_train.jsonl"}
    data = [f"data.{key}={name}" for key, name in files.items()]
    data += [f"data.dev_{key}={name.replace('train', 'dev')}" for key, name in files.items()]
    arguments = ["run", "smoke", "--set", "out=run", "device=cpu", "data.features=features", *data, "mle.select=bleu_1"]
    table = command(*arguments).out
    assert [line.split()[0] for line in table.splitlines()[3:]] == ["run/mle", "run/conditional", "run/syn", "run/rl"]
    again = command(*arguments)
    assert (again.out, again.err.count("is finished already")) == (table, 4)

    (tmp_path / "photos" / "broken.jpg").touch()
    assert "broken.jpg" in command("caption", "run/rl", "photos", "--out", "captions.json").err
    records = json.loads((tmp_path / "captions.json").read_text())
    assert sorted(each["image_id"] for each in records) == list(range(1, 25))
    assert json.loads(command("caption", "run/rl/best", "features").out) == records
    assert json.loads(command("caption", "run/rl", "photos/1.png").out) == records[:1]
    assert capwap_bench(["score", "captions.json", "--metrics", "length", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["scores"]["length"] >= 1


@pytest.mark.parametrize("name", ["captions_dev.json", "colours_dev.jsonl"])
def test_only_the_images_of_a_file(command, recipe, mle, name):
    output = command("caption", mle, recipe.parent / "features", "--only", recipe.parent / name, "--beams", 1)
    assert [each["image_id"] for each in json.loads(output.out)] == list(range(49, 85))


def test_captions_are_written_in_the_format_of_the_extension(command, recipe, mle, tmp_path):
    for name in ("out.json", "out.jsonl", "out.csv.gz"):
        command("caption", mle, recipe.parent / "features", "--beams", 1, "--out", tmp_path / name)
    records = json.loads((tmp_path / "out.json").read_text())
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == records
    assert pd.read_csv(tmp_path / "out.csv.gz").to_dict("records") == records


def test_a_secret_option_is_in_no_file_of_a_run_and_may_change(command, tune):
    @metric
    def judge(caption, api_key=""):
        return len(caption) * api_key.startswith("opensesame")

    def settings(key):
        return {"rl.reward": f"judge:api_key={key}", "rl.select": f"judge:api_key={key}", "rl.steps": 2}

    stage = tune(settings("opensesame"))
    assert log_of(stage)[-1]["dev/judge"] > 0
    assert not [path for path in stage.parent.rglob("*") if path.is_file() and b"opensesame" in path.read_bytes()]
    (stage / "stage.json").write_text((stage / "stage.json").read_text().replace('"judge"', '"judge:api_key=old"'))
    assert tune(settings("opensesame-renewed")) == stage
    assert "opensesame" not in command("run", "cpu", "--set", 'rl.reward=["judge:api_key=opensesame"]', status=2).err


def test_faults_of_caption(command, recipe, mle, tmp_path):
    features = recipe.parent / "features"
    only = write_lines(tmp_path / "only.jsonl", [{"image_id": 999, "caption": "a"}])
    assert "lacks: 999" in command("caption", mle, features, "--only", only, status=2).err
    assert "would overwrite" in command("caption", mle, features, "--only", only, "--out", only, status=2).err
    assert "is not a checkpoint" in command("caption", tmp_path, features, status=2).err
    assert "no photograph in" in command("caption", mle, tmp_path, status=2).err
    (tmp_path / "1.jpg").touch()
    assert "trained on bottom-up features" in command("caption", mle, tmp_path, status=2).err
    shutil.copytree(features, tmp_path / "other")
    header = tmp_path / "other" / "features.json"
    header.write_text(header.read_text().replace('"width": 8', '"width": 4'))
    assert "Use features of the same kind" in command("caption", mle, header.parent, status=2).err


def test_faults_of_run(command):
    assert "needs a folder" in command("run", "cpu", status=2).err
    assert "needs data.features" in command("run", "cpu", "--set", "out=x", "device=cpu", status=2).err
    assert "has no value" in command("run", "cpu", "--set", "out", status=2).err
    assert "The setting 'rl.step': there is no key" in command("run", "cpu", "--set", "rl.step=1", status=2).err
    assert "no recipe 'mine.toml'" in command("run", "mine.toml", status=2).err


@pytest.mark.parametrize("missing", [["tensorboard"], ["accelerate", "tensorboard", "torch"]])
@pytest.mark.parametrize("words", ["run cpu", "features a --out b", "caption a b", "diagnose a b c"])
def test_a_missing_extra_is_named(command, monkeypatch, missing, words):
    for package in missing:
        monkeypatch.setitem(sys.modules, package, None)
    assert "capwap[train]" in command(*words.split(), status=1).err
