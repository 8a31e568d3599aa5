"""The ways in which an input names its images, and which images of two inputs are the same by one such way each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from capwap_eval._base.errors import InputError
from capwap_eval._base.ids import ImageId, as_image_id, extension_of, image_key, image_keys

MAX_FOLDERS_COMPARED = 16

_SEPARATOR = re.compile(r"[/\\]+")
_PADDED = re.compile(r"0[0-9]+")

Parts = tuple[str, ...]


@dataclass(eq=False)
class Names:
    """One column of ids. `keys` holds, for each id, the key under which the input keeps that image."""

    column: str
    keys: Sequence[str]
    ids: Sequence[Any]
    are_stems: bool = False  # file names, though they may have no extension
    is_keyed_by_them: bool = False  # whether `keys` are these ids' own

    @classmethod
    def own(cls, column: str, spellings: Mapping[str, ImageId], are_stems: bool = False) -> "Names":
        return cls(column, list(spellings), list(spellings.values()), are_stems, is_keyed_by_them=True)

    @cached_property
    def are_files(self) -> bool:
        sample = [each for each in islice(self.ids, 100) if isinstance(each, str)]
        return self.are_stems or any(extension_of(each) or _PADDED.fullmatch(each) for each in sample)

    @cached_property
    def valid(self) -> list[tuple[str, ImageId]]:
        """The key and the id of each row that has an id."""
        pairs = []
        for key, value in zip(self.keys, self.ids, strict=True):
            try:
                pairs.append((key, as_image_id(value)))
            except InputError:
                continue
        return pairs

    @cached_property
    def entries(self) -> dict[str, tuple[str, ImageId]]:
        """By each id's key, the input's key and the id. An id that several images share names none of them."""
        if self.is_keyed_by_them:
            return {key: (key, image_id) for key, image_id in zip(self.keys, self.ids, strict=True)}
        pairs = list(dict.fromkeys(self.valid))
        keys = image_keys([image_id for _, image_id in pairs])
        owners = Counter(key for key, _ in dict.fromkeys(zip(keys, (own for own, _ in pairs), strict=True)))
        return {key: pair for key, pair in zip(keys, pairs, strict=True) if owners[key] == 1}

    @cached_property
    def is_one_to_one(self) -> bool:
        return len({own for own, _ in self.entries.values()}) == len(self.entries)

    @cached_property
    def has_twins(self) -> bool:
        return any(extension_of(key) for key in self.key_set if "." in key)

    @cached_property
    def key_set(self) -> set[str]:
        """The keys of the ids themselves."""
        return set(self.keys if self.is_keyed_by_them else self.entries)

    @cached_property
    def has_folders(self) -> bool:
        return any(isinstance(each, str) and _SEPARATOR.search(each) for each in self.ids)

    @cached_property
    def _by_path(self) -> tuple[dict[Parts, set[Any]], dict[Parts, set[Any]], dict[ImageId, str]]:
        """The ids by their whole paths, and by every ending of them; and each id's key."""
        whole: dict[Parts, set[Any]] = {}
        endings: dict[Parts, set[Any]] = {}
        for _, image_id in self.entries.values():
            for parts in _spellings(image_id):
                whole.setdefault(parts, set()).add(image_id)
                for start in range(len(parts)):
                    endings.setdefault(parts[start:], set()).add(image_id)
        return whole, endings, {image_id: own for own, image_id in self.entries.values()}

    def exactly(self, key: str, image_id: ImageId) -> str | None:
        """The key of the image with this id."""
        extension = extension_of(image_id) if self.has_twins else ""
        found = self.entries.get(key + extension) or self.entries.get(key)
        if found is None and extension_of(key):  # it has a twin, which this input lacks
            found = self.entries.get(image_key(key))
            found = found if found and extension_of(found[1]) == extension_of(key) else None
        return found[0] if found else None

    def by_ending(self, image_id: ImageId) -> str | None:
        """The key of the one image whose path ends in this one, or with which this one ends."""
        whole, endings, keys = self._by_path
        for parts in _spellings(image_id):
            shorter = (whole.get(parts[start:]) for start in range(1, len(parts)))
            if found := endings.get(parts) or next(filter(None, shorter), None):
                return keys[next(iter(found))] if len(found) == 1 else None
        return None


def _spellings(image_id: ImageId) -> list[Parts]:
    """A path's parts, first with its extension and then without."""
    *folders, name = _SEPARATOR.split(str(image_id).strip())
    folders = [each for each in folders if each not in ("", ".")][-MAX_FOLDERS_COMPARED:]
    names = dict.fromkeys((image_key(name) + extension_of(name), image_key(name)))
    return [(*folders, each) for each in names]


def match(ours: Names, theirs: Names) -> dict[str, str]:
    """Our keys to theirs. `images/dog.jpg` is `dog.jpg`, unless another image could be too."""
    is_plain = ours.is_keyed_by_them and theirs.is_keyed_by_them and not theirs.has_twins
    if is_plain and theirs.key_set.issuperset(ours.keys):
        return dict(zip(ours.keys, ours.keys, strict=True))
    found, rest = {}, []
    for key, (own, image_id) in ours.entries.items():
        if (other := theirs.exactly(key, image_id)) is not None:
            found[own] = other
        else:
            rest.append((own, image_id))
    if not rest or not (ours.has_folders or theirs.has_folders):
        return found
    loose = {own: other for own, image_id in rest if (other := theirs.by_ending(image_id)) is not None}
    claims = Counter([*found.values(), *loose.values()])
    return {own: other for own, other in loose.items() if claims[other] == 1} | found
