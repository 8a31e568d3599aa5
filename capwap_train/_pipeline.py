"""Run a recipe's stages in order, each from the best captioner of the one before."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from capwap_eval._base.disk import locked
from capwap_eval._base.errors import InputError, SetupError, describe, show
from capwap_eval._base.progress import announce, stay_quiet
from capwap_train._captioner.captioner import Captioner
from capwap_train._captioner.checkpoint import MANIFEST, load_checkpoint, weights_digest
from capwap_train._captioner.vocabulary import build_vocabulary
from capwap_train._conditions import RECIPE, prefixed, read_conditions, record_recipe, refuse_changes, write_conditions
from capwap_train._features.store import without_name
from capwap_train._loop.distributed import Distributed
from capwap_train._recipe.schema import Recipe
from capwap_train._recipe.specs import stored_specs
from capwap_train._stages.adversarial import AdversarialStage
from capwap_train._stages.conditional import ConditionalStage
from capwap_train._stages.distil import DistilStage
from capwap_train._stages.inputs import Inputs
from capwap_train._stages.likelihood import MleStage
from capwap_train._stages.matching import MatchingStage
from capwap_train._stages.reinforce import RlStage
from capwap_train._stages.stage import Stage
from capwap_train._stages.synthetic import SynStage

STAGES = {
    stage.name: stage
    for stage in (MleStage, ConditionalStage, SynStage, MatchingStage, DistilStage, AdversarialStage, RlStage)
}
_FREE_TO_CHANGE = {"log_every", "save_every", "conditional", "synthetic"}  # of a path, the content is what counts
_ADDED = {
    "schedule": "linear",
    "generic_share": 0.0,
    "synthetic_share": 0.0,
    "discriminator_start": "captioner",
    "matching_weight": 0.0,
}
"""Keys that the first release's runs lack, with the values that they ran on."""


def run_recipe(recipe: Recipe, label: str) -> list[Path]:
    """The folder of each stage."""
    if recipe.out is None:
        raise InputError(f'{label}: the run needs a folder. Set `out`, as in out = "runs/first".')
    if recipe.stages != [name for name in STAGES if name in recipe.stages]:
        raise InputError(f"{label}: stages is {show(recipe.stages)}. Name each once, in the order {', '.join(STAGES)}.")
    dist = Distributed(recipe.device, recipe.precision)
    if not dist.is_main:
        stay_quiet()
    _check_batches(recipe, label, dist.world_size)
    inputs = Inputs(recipe, label, dist)
    stages = [STAGES[name](inputs, recipe.out) for name in recipe.stages]
    captioner, best = _first_captioner(inputs), None
    inputs.check_columns()
    with ExitStack() as stack:
        if dist.is_main:
            stack.enter_context(locked(recipe.out, RECIPE))
            if not (recipe.out / RECIPE).exists():
                record_recipe(recipe, recipe.out)
        for stage in stages:
            _run_stage(stage, captioner)
            best = stage.folder if stage.starts_next else best
            captioner = load_checkpoint(best).captioner if best else _first_captioner(inputs)
    return [stage.folder for stage in stages]


def _run_stage(stage: Stage, start: Captioner) -> None:
    recipe, last = stage.recipe, stage.folder / "last"
    conditions = {
        **prefixed(stage.name, stage.settings.model_dump(mode="json", exclude=_FREE_TO_CHANGE)),
        **prefixed("decoding", recipe.decoding.model_dump()),
        **prefixed("data", stage.data),
        **prefixed("reader", stage.reader_signature),
        **({"judge": stage.judge} if stage.judge else {}),
        **({"columns": recipe.columns} if recipe.columns else {}),
        **({"extract": recipe.extract} if recipe.extract != "auto" else {}),
        "seed": recipe.seed,
        **prefixed("model", start.size.model_dump()),
        **prefixed("features", without_name(start.feature_source)),
        "the vocabulary": hashlib.sha256(json.dumps(start.vocabulary.pieces).encode()).hexdigest()[:16],
        "the starting captioner": weights_digest(start.network),
        **stage.depends_on(),
    }
    stage.dist.on_main(lambda: _claim(stage, conditions))
    if (last / MANIFEST).exists() and load_checkpoint(last).progress["step"] == stage.settings.steps:
        announce(f"{stage.folder} is finished already.")
    else:
        stage.run(start)
    stage.dist.barrier()


def _claim(stage: Stage, conditions: Mapping[str, Any]) -> None:
    if (before := read_conditions(stage.folder, ("best", "last", "chunks"))) is None:
        write_conditions(stage.folder, conditions)
    else:
        before = {key: stored_specs(key, value) for key, value in before.items()}  # the first release kept secrets
        # These three are stored only where they are set. The first release cut nothing, so "none" resumes its runs.
        unset = dict.fromkeys(("columns", "judge")) | (
            {} if conditions.get("extract") in (None, "none") else {"extract": "auto"}
        )
        unset |= {key: _ADDED[name] for key in conditions if (name := key.rpartition(".")[2]) in _ADDED}
        refuse_changes(stage.folder, unset | before, conditions, stage.depends_on())
    record_recipe(stage.recipe, stage.folder.parent)


def _check_batches(recipe: Recipe, label: str, processes: int) -> None:
    with_rl = "adversarial" in recipe.stages and recipe.adversarial.rl_weight > 0
    for name in [*recipe.stages, *["rl"] * with_rl]:
        for key, size in getattr(recipe, name):
            if key.endswith("batch_size") and size < processes:
                raise InputError(f"{label}: {name}.{key} is {size}, shared between {processes} processes. Raise it.")


def _first_captioner(inputs: Inputs) -> Captioner:
    """A checkpoint, or a new captioner with a vocabulary of its own."""
    recipe, features = inputs.recipe, inputs.features
    if recipe.start:
        captioner = load_checkpoint(recipe.start).captioner
        if captioner.conditional:
            raise InputError(f"{recipe.start} is a QA-conditional captioner. Set `start` to another stage's folder.")
        captioner.check_features(features.width, features.source, features.folder)
        captioner.decoding = recipe.decoding
        return captioner
    if "mle" not in recipe.stages:
        raise InputError(f'{inputs.label}: there is no captioner to start from. Add the stage "mle", or set `start`.')
    texts = [text for captions in inputs.table("captions", "the stage mle").values() for text in captions]
    for path in recipe.vocabulary.questions or filter(None, [recipe.data.questions]):
        pairs = (pair for pairs in inputs.loader.load("qa_pairs", path).values() for pair in pairs)
        texts += [text for pair in pairs for text in (pair.question, *pair.answers)]
    base = _word_pieces(recipe.vocabulary.pieces) if recipe.vocabulary.pieces else None
    vocabulary = build_vocabulary(texts, recipe.vocabulary.min_count, base)
    torch.manual_seed(recipe.seed)
    return Captioner(recipe.model, recipe.decoding, vocabulary, features.width, features.source)


def _word_pieces(name: str) -> list[str]:
    from transformers import AutoTokenizer

    try:
        numbers = AutoTokenizer.from_pretrained(name, trust_remote_code=False).get_vocab()
    except Exception as error:  # the hub's client, transformers and tokenizers each raise their own
        raise SetupError(
            f"The tokenizer {show(name)} of vocabulary.pieces cannot be loaded ({describe(error)}). "
            'Check the name, give a folder, or set it to "" for the words of the training captions.'
        ) from error
    if not any(piece.startswith("##") and piece[2:].isalpha() for piece in numbers):
        raise InputError(f"vocabulary.pieces is {show(name)}, which has no word pieces. Name a BERT-style tokenizer.")
    return sorted(numbers, key=numbers.get)
