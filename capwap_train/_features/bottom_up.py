"""The TSV files of Anderson et al. 2018: id, width, height, count, boxes, features; the last two in base64."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from capwap_eval._base.decoding import stream_text
from capwap_eval._base.errors import InputError, show, warn
from capwap_eval._base.ids import as_image_id, image_key
from capwap_train._features.store import MAX_REGIONS, MAX_WIDTH, FeatureWriter, Regions, writing

SOURCE = {"kind": "bottom-up"}
MAX_LINE_LENGTH = 2**26
MAX_FAULTS_IN_A_ROW = 20
WRITE_BATCH_SIZE = 64
_HEADER = re.compile(r'"?image[_ ]?id"?\t', re.IGNORECASE)
_COLUMNS = "image_id, image_w, image_h, num_boxes, boxes, features"


def store_tables(paths: Sequence[Path], folder: Path) -> int:
    """Add the images that the folder lacks, a line at a time, and return how many lines were skipped."""
    skipped = 0
    store: FeatureWriter | None = None
    with ExitStack() as stack:
        for path in paths:
            waiting: dict[str, tuple[str, int, Regions]] = {}
            for place, image in _images_in(path):
                if image is None:
                    skipped += 1
                    continue
                key, size, regions = image
                if store is None:
                    store = stack.enter_context(writing(folder, regions.vectors.shape[1], SOURCE))
                if regions.vectors.shape[1] != store.width:
                    raise InputError(
                        f"{place}: the features are not {store.width} wide like the others. Store them apart."
                    )
                if key in waiting or len(waiting) == WRITE_BATCH_SIZE:
                    store.append(list(waiting.values()))
                    waiting.clear()
                if not store.has(key, size, place):
                    waiting[key] = image
            if store is not None:
                store.append(list(waiting.values()))
    return skipped


def _images_in(path: Path) -> Iterator[tuple[str, tuple[str, int, Regions] | None]]:
    """A broken line gives None, once a good one has shown that this is the right kind of file."""
    faults: list[str] = []
    any_good = False
    for number, line in _lines(path):
        place = f"{path}, line {number}"
        try:
            image = _parse(line)
        except ValueError as error:
            faults.append(f"{place}: {error}")
            if len(faults) == MAX_FAULTS_IN_A_ROW and not any_good:
                break
            continue
        any_good = True
        yield from _skipping(faults)
        yield place, image
    if not any_good:
        raise InputError(f"{faults[0] if faults else f'{path} is empty'}. Give a TSV file of {_COLUMNS}.")
    yield from _skipping(faults)


def _skipping(faults: list[str]) -> Iterator[tuple[str, None]]:
    for fault in faults:
        warn(f"Skipped {fault}.")
        yield fault, None
    faults.clear()


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with stream_text(path) as (text, show_progress):
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{path}, line {number} is over {MAX_LINE_LENGTH // 2**20} MiB. Give one image a line."
                )
            line = line.removeprefix("\ufeff").strip()
            if line and not _HEADER.match(line):
                yield number, line
            show_progress()


def _parse(line: str) -> tuple[str, int, Regions]:
    cells = [cell.strip('" ') for cell in line.split("\t")]
    if len(cells) != 6:
        raise ValueError(f"it has {len(cells)} tab-separated columns, not 6")
    key = image_key(as_image_id(cells[0]))
    try:
        width, height, count = float(cells[1]), float(cells[2]), int(cells[3])
        # Python 3 scripts often write the bytes' repr, b'...'.
        texts = (cell.removeprefix("b'").rstrip("'") for cell in cells[4:])
        boxes, vectors = (np.frombuffer(base64.b64decode(text, validate=True), "<f4") for text in texts)
        boxes, vectors = boxes.reshape(count, 4), vectors.reshape(count, -1)
    except ValueError:
        raise ValueError(f"the numbers of image {show(key)} are cut short or damaged") from None
    if not (0 < count <= MAX_REGIONS and 0 < vectors.shape[1] <= MAX_WIDTH and width > 0 and height > 0):
        raise ValueError(f"image {show(key)} needs a size, and 1 to {MAX_REGIONS:,} regions up to {MAX_WIDTH:,} wide")
    if not (np.isfinite(boxes).all() and abs(vectors).max() <= np.finfo(np.float16).max):
        raise ValueError(f"image {show(key)} has a number that is not finite in 16 bits")
    return key, vectors.nbytes, Regions(vectors.astype(np.float16), (boxes / ([width, height] * 2)).clip(0, 1))
