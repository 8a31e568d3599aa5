"""From systems' captions to a rating page and its key."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from capwap_eval._base.disk import check_outputs, write_atomically
from capwap_eval._base.errors import InputError
from capwap_eval._base.pages.rendering import render
from capwap_eval._inputs.assembly import check_lines_up, check_usable, load_tables
from capwap_eval._inputs.captions import load_some_captions
from capwap_eval._inputs.linking import link
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.systems import by_image, on_common_images
from capwap_eval._study.design import MAX_ITEMS, TASKS, Design
from capwap_eval._study.storage import RATINGS_FORMAT, RATINGS_VERSION, save_key

PAGE, KEY = "rate.html", "key.json"


def write_study(
    files: Mapping[str, Path],
    *,
    out: Path,
    questions: Path | None,
    images: Path | None,
    tasks: Sequence[str] | None,
    items: int,
    seed: int,
    common_images: bool,
    title: str | None,
    reading: Reading,
) -> int:
    """Write the page and the key into the folder `out`, and return the number of items."""
    for name in (PAGE, KEY):
        check_outputs({"--out": out / name}, [("input", each) for each in (*files.values(), questions)])
    if len(files) < 2:
        raise InputError("A study compares systems. Give the captions of two or more.")
    if not 0 < items <= MAX_ITEMS:
        raise InputError(f"--items is {items:,}. Give a number from 1 to {MAX_ITEMS:,}.")
    loaded = [load_some_captions(path, reading) for path in files.values()]
    tables = load_tables({"qa_pairs": questions, "images": images}, ["image"], reading)
    reading.check_columns()
    linked, tables = link(loaded, tables, reading)
    systems = on_common_images(dict(zip(files, linked, strict=True)), common_images)
    if qa_pairs := tables.get("qa_pairs"):
        check_usable("qa_pairs", qa_pairs, strict=False)
        check_lines_up(next(iter(systems.values())), qa_pairs)
    captions = {name: by_image(each) for name, each in systems.items()}
    photographs = tables["image"].values if "image" in tables else {}
    design = Design(captions, qa_pairs.values if qa_pairs else {}, photographs, seed)
    given = {None: True, "--questions": qa_pairs, "--images": images}
    for task in dict.fromkeys(tasks or [name for name, each in TASKS.items() if given[each.needs]]):
        design.add(task, items)

    data = design.page_data()
    data.update(format=RATINGS_FORMAT, format_version=RATINGS_VERSION)
    save_key(out / KEY, design, data["study"])
    write_atomically(out / PAGE, [render("rating", title or "Rate image captions", data, Path(__file__).parent)])
    return len(design.items)
