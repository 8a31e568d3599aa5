"""A recipe that extends "vlm", from its checks to its report."""

import hashlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from capwap_eval import Reward, reward
from capwap_eval._base.disk import locked
from capwap_eval._base.errors import InputError, errors_about
from capwap_eval._base.ids import ImageId
from capwap_eval._base.progress import announce, stay_quiet
from capwap_eval._models.chat.adapters import WEIGHTS
from capwap_eval._models.chat.local_network import ROLE, check_sees_pictures
from capwap_eval._models.files import ModelFiles, find_model
from capwap_eval._models.reader.loading import DEFAULT_READER
from capwap_train._conditions import RECIPE, prefixed, read_conditions, record_recipe, refuse_changes, write_conditions
from capwap_train._loop.distributed import Distributed
from capwap_train._recipe.vlm_schema import VlmRecipe
from capwap_train._vlm import checkpoints, report
from capwap_train._vlm.data import Split, load_splits
from capwap_train._vlm.policy import Policy
from capwap_train._vlm.trl_settings import trl_settings
from capwap_train._vlm.tuning import Tuning

_FREE_TO_CHANGE = {"steps", "batch_size", "log_every", "save_every", "evaluate_every"}


def run_vlm(recipe: VlmRecipe, label: str) -> Path:
    if (out := recipe.out) is None:
        raise InputError(f'{label}: the run needs a folder. Set `out`, as in out = "runs/first".')
    dist = Distributed(recipe.device, recipe.precision)
    if not dist.is_main:
        stay_quiet()
    with errors_about(label):
        trl_settings(recipe, out, dist, recipe.grpo.steps)
    splits = load_splits(recipe, label)
    announce(", ".join(f"{len(splits[name].pictures):,} {name}" for name in ("train", "dev", "test")) + " images.")
    files = find_model(recipe.policy.model, role=ROLE)
    check_sees_pictures(files)
    conditions, chunks = _conditions(recipe, files, splits), out / "chunks" / splits["test"].digest()
    weights = {"train": recipe.reward, "dev": recipe.grpo.select or recipe.reward}
    rewards = {name: _checked_reward(each, recipe, splits[name], dist, label) for name, each in weights.items()}
    reporting = _arguments(recipe, splits["test"], dist)
    reporting["metrics"] = report.metrics_for(recipe, splits["test"])
    reporting |= {"reader": recipe.report.reader or None, "precision": "fp32"}
    with errors_about(f"{label}: report"):
        reward(**reporting)  # a missing model or program shows now, and not after hours
    with ExitStack() as stack:
        if dist.is_main:
            stack.enter_context(locked(out, RECIPE))
        dist.on_main(lambda: _claim(recipe, out, conditions))
        policy = Policy(recipe, files, out, dist)
        Tuning(recipe, out, policy, splits, rewards, dist).run()
        captions = _test_captions(policy, splits["test"], out, chunks, dist)
        if dist.is_main and (best := checkpoints.best_of(out)):
            about = {"images": len(splits["test"].pictures), "best_step": best.step, "dev": best.dev}
            report.write_report(out / report.FOLDER, captions, about, reporting)
    return out


def _arguments(recipe: VlmRecipe, split: Split, dist: Distributed) -> dict[str, Any]:
    return split.inputs | {
        "train_captions": recipe.data.train_captions,
        "reader": None if recipe.reader.model == DEFAULT_READER else recipe.reader.model,  # so choices have their own
        "precision": recipe.reader.precision,
        "judge": recipe.judge.model or None,
        "max_requests": recipe.judge.max_requests,
        "device": dist.device_name,
        "extract": recipe.extract,
    }


def _checked_reward(weights: Any, recipe: VlmRecipe, split: Split, dist: Distributed, label: str) -> Reward:
    with errors_about(f"{label}: the reward"):
        made = reward(weights, **_arguments(recipe, split, dist))
        made.check_images(list(split.pictures))
    return made


def _conditions(recipe: VlmRecipe, files: ModelFiles, splits: dict[str, Split]) -> dict[str, Any]:
    settings = recipe.model_dump(mode="json")
    return {
        **{key: settings[key] for key in ("reward", "seed", "extract", "trl")},
        **prefixed("policy", settings["policy"] | {"model": files.revision}),
        **prefixed("lora", settings["lora"]),
        **prefixed("grpo", recipe.grpo.model_dump(mode="json", exclude=_FREE_TO_CHANGE)),
        **prefixed("reader", settings["reader"]),
        "judge.model": recipe.judge.model,
        **{f"the {name} data": splits[name].digest() for name in ("train", "dev")},
    }


def _claim(recipe: VlmRecipe, out: Path, conditions: dict[str, Any]) -> None:
    if (before := read_conditions(out, (checkpoints.BEST, checkpoints.LAST))) is not None:
        refuse_changes(out, before, conditions)
    record_recipe(recipe, out)
    write_conditions(out, conditions)


def _test_captions(
    policy: Policy, test: Split, out: Path, folder: Path, dist: Distributed
) -> dict[str, dict[ImageId, str]]:
    """They are kept as they come, under the digests of what they depend on."""
    pictures = list(test.pictures.values())
    checkpoints.load_best(out, policy)
    with policy.model.disable_adapter():
        before = dist.map(policy.write, pictures, folder / "before", "Captioning as before")
    adapter = hashlib.sha256((out / checkpoints.BEST / WEIGHTS).read_bytes()).hexdigest()[:16]
    after = dist.map(policy.write, pictures, folder / adapter, "Captioning as after")
    return {
        "before": dict(zip(test.pictures, before, strict=True)),
        "after": dict(zip(test.pictures, after, strict=True)),
    }
