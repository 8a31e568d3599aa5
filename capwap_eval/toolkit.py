"""Helpers for plugins, so that a metric reads files, finds models and reports progress as the library does."""

from capwap_eval._base.decoding import read_text
from capwap_eval._base.disk import write_atomically
from capwap_eval._base.errors import warn
from capwap_eval._base.json_stream import stream_json
from capwap_eval._base.progress import progress
from capwap_eval._base.text import sentence_form
from capwap_eval._blend.metric import Blend
from capwap_eval._core.attack import Attack
from capwap_eval._core.dataset import Dataset
from capwap_eval._core.resource import Resource
from capwap_eval._inputs.annotations import load_references
from capwap_eval._models.loading import Model, load_model
from capwap_eval._tokenizer.tokenize import tokenize

__all__ = [
    "Attack",
    "Blend",
    "Dataset",
    "Model",
    "Resource",
    "load_model",
    "load_references",
    "progress",
    "read_text",
    "sentence_form",
    "stream_json",
    "tokenize",
    "warn",
    "write_atomically",
]
