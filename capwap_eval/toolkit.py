"""Helpers for plugins, so that a metric reads files, finds models and reports progress as the library does."""

from capwap_eval._base.batching import equal_length_batches
from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import user_path, write_atomically
from capwap_eval._base.errors import warn
from capwap_eval._base.extras import require
from capwap_eval._base.json_stream import stream_json
from capwap_eval._base.progress import progress
from capwap_eval._base.text import sentence_form
from capwap_eval._blend.metric import Blend
from capwap_eval._core.extensions import Attack, Dataset, Resource
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs.annotations import load_references
from capwap_eval._inputs.by_id import load_annotations, load_captions, load_image_ids
from capwap_eval._inputs.sources import Input
from capwap_eval._models.loading import Model, load_model
from capwap_eval._tokenizer.tokenize import tokenize

__all__ = [
    "Attack",
    "Blend",
    "Dataset",
    "Input",
    "Model",
    "Resource",
    "equal_length_batches",
    "load_annotations",
    "load_captions",
    "load_image_ids",
    "load_metrics",
    "load_model",
    "load_references",
    "progress",
    "read_text",
    "require",
    "sentence_form",
    "stream_json",
    "tokenize",
    "user_path",
    "warn",
    "write_atomically",
]
