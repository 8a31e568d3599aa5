"""GRPO on a vision-language model. A GPU samples other captions than a CPU, so the check is that it learns."""

import json

import pytest

from capwap_eval.toolkit import Prompt, load_captions, load_chat_model
from gpu.harness import DTYPES, linear_outputs

pytestmark = [pytest.mark.slow, pytest.mark.full_check, pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning")]


@pytest.mark.parametrize(
    ("kind", "precision"), [*(("idefics3", each) for each in DTYPES), ("qwen2_vl", "bf16"), ("llava", "bf16")]
)
def test_a_run_resumes_and_learns(device, tmp_path, kind, precision):
    if device.type != "cuda":
        pytest.skip("it needs --gpu; tests/capwap_train/test_vlm.py has the CPU's form")
    from tiny_tuning import logged, tune, write_world

    recipe, settings = write_world(tmp_path, kind), {"device": "auto", "precision": precision, "grpo.evaluate_every": 8}
    with linear_outputs() as seen:
        for steps in (8, 24):
            out = tune(recipe, tmp_path / "run", settings | {"grpo.steps": steps})
    assert {name for name, _ in seen} == {"cuda"}
    assert DTYPES[precision] in {dtype for _, dtype in seen}
    rewards = logged(out, "reward")
    assert list(rewards) == list(range(1, 25))
    assert rewards[24] > rewards[1] + 0.2
    found = json.loads((out / "report/summary.json").read_text())["scores"]["early_letters"]
    assert found["after"] > found["before"] + 0.2
    keys, expected = zip(*load_captions(out / "report/after.json"), strict=True)
    prompts = [Prompt("Say <end> it.", tmp_path / f"photos/{key}") for key in keys]
    written = load_chat_model(str(out), "cuda").write(prompts, 8)
    device.assert_mostly_equal("captions of the merged adapter", written, expected, precision)
