import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from capwap_eval import InputError, PluginError, metric
from capwap_eval._base.disk import locked
from capwap_train import train
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._loop.distributed import CHUNK, Distributed
from capwap_train._loop.loop import learning_rate
from capwap_train._loop.task import Step
from capwap_train._recipe.reading import load_recipe
from capwap_train._stages.reinforce import ReinforceTask
from support import run, write_lines
from toy import log_of, weights_of

COMMAND = [sys.executable, "-m", "capwap_train", "run"]


def without_times(stage):
    return [{key: value for key, value in line.items() if "second" not in key} for line in log_of(stage)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rl", "adversarial"])
def test_after_kill_9_a_run_resumes_to_the_same_result(recipe, tmp_path, name):
    settings = {"stages": ["mle", name], "mle.steps": 40, f"{name}.steps": 40, "rl.kl_weight": 0.1}
    settings |= {f"{name}.save_every": 3, f"{name}.log_every": 1, f"{name}.evaluate_every": 10}
    whole = train(recipe, settings | {"out": tmp_path / "whole"})[name]
    stage, flags = tmp_path / "killed" / name, [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    with subprocess.Popen([*COMMAND, recipe, "--set", f"out={stage.parent}", *flags]) as process:
        while not (stage / "best" / "checkpoint.json").exists() or len(log_of(stage)) < 16:
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert 10 <= load_checkpoint(stage / "last").progress["step"] < 40
    with (stage / "log.jsonl").open("a") as log:
        log.write('{"step": 1')
    train(recipe, settings | {"out": stage.parent})
    assert weights_of(stage / "last") == weights_of(whole / "last")
    assert weights_of(stage / "best") == weights_of(whole / "best")
    assert without_times(stage) == without_times(whole)


@pytest.mark.slow
def test_two_processes_compute_the_one_process_gradient(recipe, tmp_path):
    """After one step, Adam's first moment is a tenth of the gradient. Odd batches split unevenly."""
    stages = ["mle", "matching", "distil", "adversarial", "rl"]
    settings = {"stages": stages, "model.dropout": 0.0, "mle.label_smoothing": 0.1, "rl.kl_weight": 0.1}
    settings |= {"rl.reward": "bleu_1", "rl.supervised_batch_size": 3, "mle.learning_rate": 1e-9}
    settings |= {f"adversarial.{key}_weight": 1.0 for key in ("mismatched", "supervised", "rl")}
    settings |= {"adversarial.learning_rate": 1e-9, "adversarial.constant_term": False}
    settings |= {"matching.learning_rate": 1e-9, "matching.dropout": 0.0, "rl.matching_weight": 0.1}
    settings |= {"distil.learning_rate": 1e-9, "distil.select": "bleu_1"}
    for name in stages:
        settings |= {f"{name}.steps": 1, f"{name}.batch_size": 5, f"{name}.clip_norm": 0}
    train(recipe, settings | {"out": tmp_path / "one"})
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "capwap_train", "run", recipe]
    flags = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    done = run(*launch, "--set", f"out={tmp_path / 'two'}", *flags, GLOO_SOCKET_IFNAME="lo")
    assert done.stdout.count("Best checkpoints") == 1
    for name in stages:
        one, two = (load_file(*(tmp_path / out / name / "last").glob("*.safetensors")) for out in ("one", "two"))
        one, two = (
            torch.cat([each[key].flatten() for key in sorted(each) if key.endswith("exp_avg")]) for each in (one, two)
        )
        assert one.norm() > 1e-4
        assert (one - two).norm() < 1e-4 * one.norm()
        first, second = (without_times(tmp_path / out / name)[-2] for out in ("one", "two"))
        assert first.keys() == second.keys()
        assert all(first[key] == pytest.approx(second[key], rel=1e-3, abs=1e-5) for key in first.keys() - {"samples"})


@pytest.mark.slow
def test_under_accelerates_launcher_the_recipe_still_sets_the_precision(recipe, tmp_path):
    launcher = [Path(sys.executable).with_name("accelerate"), "launch", "--num_processes=1", "--mixed_precision=no"]
    settings = ["precision=bf16", 'stages=["mle"]', "mle.steps=3"]
    run(*launcher, *COMMAND[1:], recipe, "--set", f"out={tmp_path / 'launched'}", *settings, OMP_NUM_THREADS="1")
    run(*COMMAND, recipe, "--set", f"out={tmp_path / 'plain'}", *settings, OMP_NUM_THREADS="1")
    assert weights_of(tmp_path / "launched" / "mle" / "last") == weights_of(tmp_path / "plain" / "mle" / "last")


@pytest.mark.slow
def test_mixed_precision_learns_too(recipe, tmp_path):
    run(
        *COMMAND,
        recipe,
        "--set",
        f"out={tmp_path}",
        "precision=bf16",
        'stages=["mle","adversarial","rl"]',
        "mle.steps=60",
        "rl.steps=4",
    )
    assert load_checkpoint(tmp_path / "mle").progress["best"]["dev"] > 0.8
    assert load_checkpoint(tmp_path / "rl").captioner.network.output_bias.dtype == torch.float32


def test_the_seed_fixes_the_result(tune):
    first, again, other = (tune({"seed": seed, "rl.steps": 2}, out) for seed, out in ((1, "a"), (1, "b"), (2, "c")))
    assert weights_of(first / "last") == weights_of(again / "last") != weights_of(other / "last")


def test_both_logs_name_each_part(tune):
    settings = {"rl.reward": {"answer_present": 1, "bleu_1": 0.5}, "rl.kl_weight": 0.1, "rl.baseline": "self-critical"}
    stage = tune(settings | {"rl.steps": 4, "rl.log_every": 2})
    line = log_of(stage)[1]
    assert line["reward"] == pytest.approx(line["reward/answer_present"] + line["reward/bleu_1"])
    assert line["advantage"] == pytest.approx(line["reward"] - line["baseline"])
    assert line["baseline"] == pytest.approx(0.5)
    assert min(line["entropy"], line["kl"], line["examples_per_second"], line["seconds/reward"]) > 0
    assert line["samples"][0].keys() == {"image_id", "caption", "reward"}
    board = EventAccumulator(str(stage / "tensorboard")).Reload()
    assert set(board.Tags()["scalars"]) == line.keys() - {"step", "samples"} | {"dev/answer_present"}
    assert {each.step: each.value for each in board.Scalars("reward")}[2] == pytest.approx(line["reward"])
    assert line["samples"][0]["caption"].encode() in board.Tensors("samples/text_summary")[0].tensor_proto.string_val[0]


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tune, tmp_path, monkeypatch):
    forward, losses = ReinforceTask.forward, iter([1] * 5 + [float("nan")])
    monkeypatch.setattr(ReinforceTask, "forward", lambda *arguments: forward(*arguments) * next(losses))
    with pytest.raises(InputError, match=r"loss is nan .* at step 6\. The last good checkpoint, of step 4, is .*last"):
        tune({"rl.save_every": 2})
    kept = load_checkpoint(tmp_path / "out" / "rl" / "last")
    assert kept.progress["step"] == 4
    assert all(each.isfinite().all() for each in kept.captioner.network.parameters())


@pytest.mark.slow
@pytest.mark.parametrize("rollouts", ["beams", "samples"])
@pytest.mark.parametrize("save_every", [1, 50])
def test_a_wild_learning_rate_is_named(tune, rollouts, save_every):
    with pytest.raises(InputError, match=r"diverged.*Lower rl\.learning_rate"):
        tune({"rl.learning_rate": 1e30, "rl.rollouts": rollouts, "rl.save_every": save_every})


@pytest.mark.slow
def test_a_failing_reward_is_named_and_the_run_can_go_on(tune, tmp_path):
    left = [200]

    @metric("flaky", bounds=(0, 1))
    def flaky(caption):
        left[0] -= 1
        return float("red" in caption) if left[0] > 0 else float("nan")

    settings = {"rl.reward": "flaky", "rl.save_every": 1, "rl.steps": 8}
    with pytest.raises(PluginError, match=r"'flaky'.*the caption"):
        tune(settings)
    assert load_checkpoint(tmp_path / "out" / "rl" / "last").progress["step"] > 1
    left[0] = 10**6
    assert load_checkpoint(tune(settings) / "last").progress["step"] == 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rl.reward": "qa_f2"}, "recipe.toml: rl.reward: .*'qa_f1'"),
        ({"rl.reward": {"bleu_1": -1}}, "rl.reward: The weight of 'bleu_1'"),
        ({"rl.reward": "chair_s", "rl.select": "length"}, "rl.select is 'length'"),
        ({"rl.reward": "novel_sentences", "rl.select": "object_recall:synonyms=gone.txt"}, "rl.select: .*gone.txt"),
        ({"rl.select": "capwap"}, "Name one metric"),
        ({"data.dev_questions": "gone.jsonl"}, "no file gone.jsonl"),
        ({"data.features": "."}, "is not a folder of features"),
        ({"stages": ["rl", "mle"]}, "in the order mle, conditional, syn, matching, distil, adv"),
        ({"stages": ["rl"]}, "no captioner to start from"),
        ({"stages": ["mle", "syn"], "syn.filter": "answer_present"}, "needs one QA-conditional captioner"),
        ({"precision": "fp16"}, "needs a CUDA GPU"),
    ],
)
def test_a_fault_in_a_later_stage_shows_before_any_work(recipe, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train(recipe, {"out": tmp_path / "out", "stages": ["mle", "rl"], **settings})
    assert not (tmp_path / "out").exists()


def test_a_missing_image_is_named(tune, tmp_path):
    questions = write_lines(tmp_path / "q.jsonl", [{"image_id": "lost.jpg", "question": "Why?", "answers": ["red"]}])
    with pytest.raises(InputError, match=r"q\.jsonl names 1 image that .*features has no features for: 'lost\.jpg'"):
        tune({"data.questions": questions})


def test_a_reward_gets_fields_and_an_image_without_one_is_named(tune, tmp_path):
    @metric("names_the_word", bounds=(0, 1))
    def names_the_word(caption, word):
        return float(word in caption)

    fields = [{"image_id": key, "word": "wall"} for key in range(1, 49)]
    settings = {
        "rl.reward": "names_the_word",
        "rl.steps": 1,
        "data.fields": write_lines(tmp_path / "f.jsonl", fields[1:]),
    }
    with pytest.raises(InputError, match=r"image '1': that image has no word in .*f\.jsonl"):
        tune(settings)
    write_lines(tmp_path / "f.jsonl", fields)
    assert log_of(tune(settings))[1]["reward"] > 0.9


def test_other_work_is_neither_resumed_nor_overwritten(tune, recipe, tmp_path):
    questions = Path(shutil.copy(recipe.parent / "colours_train.jsonl", tmp_path))
    stage = tune({"rl.steps": 2})
    before = (stage / "last" / "checkpoint.json").stat().st_mtime_ns
    tune({"rl.steps": 2, "rl.log_every": 1, "data.questions": questions, "mle.steps": 1})
    with pytest.raises(InputError, match=r"rl\.steps was 2 and is now 3"):
        tune({"rl.steps": 3})
    questions.write_text(questions.read_text().replace("red", "pink"))
    with pytest.raises(InputError, match=r"data\.questions has changed"):
        tune({"rl.steps": 2, "data.questions": questions})
    with pytest.raises(InputError, match="the starting captioner has changed"):
        tune({"rl.steps": 2, "start": stage / "last"})
    assert (stage / "last" / "checkpoint.json").stat().st_mtime_ns == before


def test_a_folder_that_is_in_use_or_not_ours_is_refused(tune, tmp_path):
    with locked(tmp_path / "out", "recipe.json"), pytest.raises(InputError, match="Another command is writing"):
        tune()
    (tmp_path / "out" / "notes.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        tune()


def test_every_item_is_drawn_once_in_an_epoch():
    dist = Distributed("cpu", "fp32")
    drawn = [item for number in range(1, 8) for item, _ in Step(number, 0, dist).draw(range(7), 2, "test")]
    assert sorted(drawn[:7]) == sorted(drawn[7:]) == list(range(7))
    assert drawn[:7] != drawn[7:]


def test_finished_chunks_are_not_done_again(tmp_path):
    dist, items, calls = Distributed("cpu", "fp32"), range(2 * CHUNK + 1), []

    def work(chunk):
        calls.append(chunk[0])
        if len(calls) == 2:
            raise KeyboardInterrupt
        return list(chunk)

    with pytest.raises(KeyboardInterrupt):
        dist.map(work, items, tmp_path, "Test")
    assert dist.map(work, items, tmp_path, "Test") == list(items)
    assert calls == [0, CHUNK, CHUNK, 2 * CHUNK]


def test_the_rate_rises_and_falls_in_a_line():
    settings = load_recipe("cpu", {"mle.steps": 10, "mle.warmup": 0.2, "mle.learning_rate": 9}).mle
    assert [learning_rate(settings, step) for step in range(1, 11)] == pytest.approx([4.5, *range(9, 0, -1)])
