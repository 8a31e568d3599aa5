"""Choose, load and keep readers."""

import functools
import os
from typing import TypeAlias

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import CLEAR_ERRORS, InputError, raise_outside_cause, show
from capwap_eval._models.chat.model import load_chat_model
from capwap_eval._models.chat.served_client import is_address
from capwap_eval._models.forks import loading
from capwap_eval._models.hardware import Device, checked_device
from capwap_eval._models.reader.cached import CACHED_PAIRS, CachedReader
from capwap_eval._models.reader.chat import ChatReader
from capwap_eval._models.reader.protocol import Reader

DEFAULT_READER = "deepset/roberta-base-squad2"
DEFAULT_CHOICE_READER = "google/flan-t5-base"
LOADED_READERS = 4

ReaderChoice: TypeAlias = str | os.PathLike[str] | Reader


def load_reader(
    model: str | os.PathLike[str] | None = None, *, device: Device | None = None, precision: str = "fp32"
) -> Reader:
    """Get the reader for a pretrained model, which may be extractive, generative as Flan-T5 is, or a chat model.

    The weights load on first use, and the four readers used last stay loaded. A reader pickles without its weights.

    Args:
        model: A name on the Hugging Face hub, `name@revision`, a folder, or an OpenAI-compatible server as
            "http://127.0.0.1:8000/v1#name". The default is deepset/roberta-base-squad2.
        device: "cpu", "cuda", "cuda:N", "mps" or a GPU's number. The default is CUDA where there is one.
        precision: "fp32", "fast" (8 bits on a CPU), "bf16" or, on a GPU, "fp16". All but fp32 change a few answers.

    Example:
        >>> load_reader().read([("What colour is the sofa?", "A black dog sleeps on a red sofa.")])[0].text
        'red'
    """
    device = checked_device(device, precision)
    name = DEFAULT_READER if model is None else os.fspath(model)
    if is_address(name):  # not kept, since a server's model may change
        return reader_for_run(ChatReader(load_chat_model(name)), device, precision, CACHED_PAIRS)
    folder = user_path(name)
    if not name or not folder.is_dir():
        return _kept_reader(name, device, precision, ())
    # A folder that was trained further since the last call is another reader.
    stamp = tuple(
        (file.name, file.stat().st_mtime_ns, file.stat().st_size) for file in sorted(folder.iterdir()) if file.is_file()
    )
    return _kept_reader(str(folder.resolve()), device, precision, stamp)


def reader_for_run(reader: object, device: str | None, precision: str, limit: int | None) -> CachedReader:
    """A view of the caller's reader for one run, whose answers later runs do not see: the object may have changed."""
    if reader is None or isinstance(reader, str | os.PathLike):
        return CachedReader(functools.partial(load_reader, reader, device=device, precision=precision), limit)
    if isinstance(reader, type) or not isinstance(reader, Reader):
        raise InputError(f"reader is {show(reader)}. Give a model's name, a folder, or an object with read(pairs).")
    return CachedReader(functools.partial(_itself, reader), limit)


@functools.lru_cache(maxsize=LOADED_READERS)
def _kept_reader(name: str, device: str | None, precision: str, stamp: object) -> CachedReader:
    return CachedReader(functools.partial(_open, name, device, precision), CACHED_PAIRS)


def _open(name: str, device: str | None, precision: str) -> Reader:
    with loading:
        try:
            from capwap_eval._models.reader.engines import open_reader

            return open_reader(name, device, precision)
        except CLEAR_ERRORS:
            raise
        except Exception as error:
            raise_outside_cause(f"The reader {name}", error)
            raise


def _itself(reader: Reader) -> Reader:
    return reader
