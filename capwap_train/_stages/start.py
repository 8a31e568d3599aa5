"""The captioner that a run starts from: a checkpoint, or a new one with a vocabulary of its own."""

from capwap_eval._base.errors import InputError, SetupError, describe, show
from capwap_eval.toolkit import load_annotations
from capwap_train._captioner.captioner import Captioner
from capwap_train._captioner.checkpoint import load_checkpoint
from capwap_train._captioner.vocabulary import build_vocabulary
from capwap_train._stages.inputs import Inputs
from capwap_train._stages.stage import untrained


def first_captioner(inputs: Inputs) -> Captioner:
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
        pairs = (pair for pairs in load_annotations("qa_pairs", path).values() for pair in pairs)
        texts += [text for pair in pairs for text in (pair.question, *pair.answers)]
    base = _word_pieces(recipe.vocabulary.pieces) if recipe.vocabulary.pieces else None
    vocabulary = build_vocabulary(texts, recipe.vocabulary.min_count, base)
    return untrained(recipe.seed, recipe.model, recipe.decoding, vocabulary, features.width, features.source)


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
