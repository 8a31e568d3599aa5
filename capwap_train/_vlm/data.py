"""A run's pictures, divided into train, dev and test, each part with its inputs."""

import hashlib
import heapq
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capwap_eval import Metric
from capwap_eval._base.errors import InputError, counted, errors_about, show, some_of, warn
from capwap_eval._base.ids import ImageId
from capwap_eval._base.images import ImageSource
from capwap_eval.toolkit import Loader, load_metrics, progress
from capwap_train._recipe.vlm_schema import VlmRecipe

HELD_OUT = 0.1  # the largest share of the images that dev takes from training, and that test does

Tables = dict[str, dict[ImageId, Any]]  # by the argument of `score`


@dataclass(frozen=True)
class Split:
    pictures: dict[ImageId, ImageSource]
    tables: Tables

    @property
    def inputs(self) -> dict[str, Any]:
        """As `score` and `reward` take them."""
        return {**self.tables, "images": {image_id: each.content for image_id, each in self.pictures.items()}}

    def digest(self) -> str:
        """It reads every picture, so one that is damaged is reported before the first step."""
        digest = hashlib.sha256(json.dumps(self.tables, default=repr).encode())
        with progress(len(self.pictures), "Checking pictures", "picture") as bar:
            for image_id, picture in self.pictures.items():
                picture.check()
                digest.update(f"{image_id} {picture.digest()}".encode())
                bar.update()
        return digest.hexdigest()[:16]


def load_splits(recipe: VlmRecipe, label: str) -> dict[str, Split]:
    """A part has only the images that its metrics can score."""
    data, loader = recipe.data, Loader(columns=recipe.columns)
    specs = {"train": recipe.reward, "dev": recipe.grpo.select, "test": recipe.report.metrics}
    with errors_about(label):
        metrics = {name: load_metrics(list(each or recipe.reward)).values() for name, each in specs.items()}
    fields = {name for own in metrics.values() for x in own for name in (*x.needs, *x.needs_any, *x.optional)}
    if data.images is None:
        raise InputError(f"{label}: there are no pictures. Set `images` in the [data] table to their folder.")
    files = _Files(loader, data.images)
    given = {name: files.annotations(recipe, f"{name}_" * (name != "train")) for name in ("train", "dev", "test")}
    shared = {"objects": files.read("objects", [data.objects])} if data.objects else {}
    shared |= {"fields": files.read("fields", [data.fields], fields)} if data.fields else {}
    loader.check_columns(fields)
    named = {name: {each for table in tables.values() for each in table} for name, tables in given.items()}
    pool = named["train"] or {each.image_id for each in files.pictures.values()} - named["dev"] - named["test"]
    for one, other in (("train", "dev"), ("train", "test"), ("dev", "test")):
        if both := sorted(map(show, named[one] & named[other])):
            raise InputError(
                f"{label}: {counted(len(both), 'image')} of the {one} files are in the {other} files too: "
                f"{some_of(both)}. Keep each image in one part."
            )
    chosen, share = {}, int(HELD_OUT * len(pool))
    for name, most, least in (("test", data.test_images, 2), ("dev", data.dev_images, 1)):
        given[name] = given[name] or given["train"]
        usable = _usable(named[name] or pool, given[name], metrics[name])
        chosen[name] = _sample(usable, most if named[name] else min(most, max(share, least)))
        pool = pool.difference(chosen[name])
    chosen["train"] = _sample(_usable(pool, given["train"], metrics["train"]), len(pool))
    if not (chosen["train"] and chosen["dev"] and len(chosen["test"]) > 1):
        raise InputError(f"{label}: a run needs an image to train on, one for dev and two for test. Give more.")
    by_id = {each.image_id: each for each in files.pictures.values()}
    return {
        name: Split({each: by_id[each] for each in ids}, _narrowed(given[name] | shared, ids))
        for name, ids in chosen.items()
    }


class _Files:
    """Reads each file's entries under the ids of their pictures."""

    def __init__(self, loader: Loader, images: Path) -> None:
        self._loader, self._images, self.pictures = loader, images, loader.pictures(images)

    def annotations(self, recipe: VlmRecipe, prefix: str) -> Tables:
        references, questions = (getattr(recipe.data, prefix + name) for name in ("references", "questions"))
        tables = {"references": self.read("captions", references), "qa_pairs": self.read("qa_pairs", questions)}
        return {name: table for name, table in tables.items() if table}

    def read(self, kind: Any, paths: Iterable[Path], fields: Collection[str] = ()) -> dict[ImageId, Any]:
        found: dict[ImageId, Any] = {}
        for path in paths:
            table, is_annotation = self._loader.load(kind, path, fields), kind in ("captions", "qa_pairs")
            names = self._loader.link(table, self.pictures, path if is_annotation else None)
            missing = [show(each) for each in table if each not in names]
            problem = (
                f"{self._images} has no picture for {counted(len(missing), 'image')} of {path}: {some_of(missing)}."
            )
            if table and not names:
                raise InputError(f"{problem} Name the pictures by their image ids.")
            if missing and is_annotation:
                warn(f"{problem} They are left out.")
            for written, name in names.items():
                image_id = self.pictures[str(name)].image_id
                found[image_id] = table[written] if kind == "fields" else (*found.get(image_id, ()), *table[written])
        return found


def _usable(ids: Iterable[ImageId], tables: Tables, metrics: Iterable[Metric]) -> set[ImageId]:
    needed = {name for each in metrics for name in each.needs} & tables.keys()
    return set(ids).intersection(*map(tables.__getitem__, needed))


def _sample(ids: Iterable[ImageId], count: int) -> list[ImageId]:
    """By a hash, so that neither the order of the files nor the seed changes a split."""
    return heapq.nsmallest(count, ids, key=lambda each: hashlib.sha256(f"split {each}".encode()).digest())


def _narrowed(tables: Mapping[str, Mapping[ImageId, Any]], ids: Collection[ImageId]) -> Tables:
    narrowed = {name: {each: table[each] for each in ids if each in table} for name, table in tables.items()}
    return {name: table for name, table in narrowed.items() if table}
