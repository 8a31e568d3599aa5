"""Helpers for plugins, so that a metric reads files, finds models and reports progress as the library does."""

from collections.abc import Mapping
from typing import Any, Literal

from capwap_eval._base.batching import equal_length_batches
from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import user_path, write_atomically
from capwap_eval._base.errors import InputError, chosen_from, warn
from capwap_eval._base.extras import require
from capwap_eval._base.ids import ImageId
from capwap_eval._base.json_stream import stream_json
from capwap_eval._base.progress import progress
from capwap_eval._base.text import sentence_form
from capwap_eval._blend.metric import Blend
from capwap_eval._core.extensions import Attack, Dataset, Resource, set_up
from capwap_eval._core.loader import Loader
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs import annotations
from capwap_eval._inputs.annotations import load_references
from capwap_eval._inputs.assembly import check_usable
from capwap_eval._inputs.captions import load_some_captions
from capwap_eval._inputs.columns import QUESTIONS, REFERENCES
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Input, open_source
from capwap_eval._inspector.scoring import score_to_page
from capwap_eval._models.chat.model import ChatModel, load_chat_model
from capwap_eval._models.chat.protocol import Prompt
from capwap_eval._models.loading import Model, load_model
from capwap_eval._models.store import cached_results
from capwap_eval._tokenizer.numbering import number_tokens
from capwap_eval._tokenizer.tokenize import tokenize

__all__ = [
    "Attack",
    "Blend",
    "ChatModel",
    "Dataset",
    "Input",
    "Loader",
    "Model",
    "Prompt",
    "Resource",
    "cached_results",
    "equal_length_batches",
    "load_annotations",
    "load_captions",
    "load_chat_model",
    "load_image_ids",
    "load_metrics",
    "load_model",
    "load_references",
    "number_tokens",
    "progress",
    "read_text",
    "require",
    "score_to_page",
    "sentence_form",
    "set_up",
    "stream_json",
    "tokenize",
    "user_path",
    "warn",
    "write_atomically",
]


def load_annotations(
    kind: Literal["qa_pairs", "references", "objects"], data: Input, *, columns: Mapping[str, str] | None = None
) -> dict[ImageId, tuple[Any, ...]]:
    """Read one `kind` of annotation from `data` that has image ids, as `score` reads its argument of that name.

    Ids are as they were written. Unusable items are left out with a warning, and faults raise `InputError`.
    `columns` is as in `score`, but a column that this one input lacks is passed over.

    >>> load_annotations("references", [{"image_id": 7, "caption": "A dog."}])
    {7: ('A dog.',)}
    """
    table = annotations.load_annotations(
        chosen_from(annotations.SCHEMAS, kind, "kind of annotation"), data, Reading.checked(columns)
    )
    if table.length is not None or not table.values:
        raise InputError(f"{table.label} has nothing usable by image id. Give records that each have an image_id.")
    check_usable(kind, table, strict=False)
    return {table.spellings[key]: values for key, values in table.values.items()}


def load_captions(data: Input, *, columns: Mapping[str, str] | None = None) -> list[tuple[ImageId, str]]:
    """Read each caption's image id and text, as they were written, from `data` that `score` takes as captions.

    `columns` is as in `score`.

    >>> load_captions({7: ["A dog.", "A cat."]})
    [(7, 'A dog.'), (7, 'A cat.')]
    """
    reading = Reading.checked(columns, "none")
    captions = load_some_captions(data, reading)
    reading.check_columns(reading.columns, ["image_id", "caption"])
    if captions.length is not None:
        raise InputError(f"{captions.label} names no image. Give each caption its image_id.")
    return [(item.image_id, item.written) for item in captions.items]


def load_image_ids(data: Input, *, columns: Mapping[str, str] | None = None) -> list[ImageId]:
    """List the images that `data` has captions, references or questions for, by their ids as they were written.

    `columns` is as in `score`.

    >>> load_image_ids([{"image_id": 7, "caption": "A dog."}, {"image_id": 7, "caption": "A cat."}])
    [7]
    """
    try:
        source = open_source(data, REFERENCES, None, Reading.checked(columns))
    except InputError:
        source = open_source(data, QUESTIONS, None, Reading.checked(columns))
    if source.ids is None or not list(source.parse(lambda entry, index: None)):
        raise InputError(f"{source.label} names no image. Give captions or questions with an image_id each.")
    return list(source.spellings.values())
