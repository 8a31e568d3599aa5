"""Find the pictures that cannot be read before any model starts, so that they do not end a run."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from capwap_eval._base.errors import InputError, counted, show, some_of
from capwap_eval._base.images import ImageSource, UnreadableImageError
from capwap_eval._base.progress import progress
from capwap_eval._inputs.reading import Reading

NAMED = 10

Faults = dict[ImageSource, str]


@dataclass
class PictureCheck:
    """It remembers, so a picture is read once however many captions and systems it has."""

    _seen: dict[Hashable, tuple[ImageSource, str | None]] = field(default_factory=dict)  # which keeps each id() taken

    def faults(self, pictures: Sequence[ImageSource | None]) -> Faults:
        """Why each of those that cannot be read cannot."""
        identities = {each: _identity(each) for each in pictures if each}
        new = {identity: each for each, identity in identities.items() if identity not in self._seen}
        with progress(len(new), "Checking pictures", "picture") as bar:
            for identity, picture in new.items():
                self._seen[identity] = picture, _fault_of(picture)
                bar.update()
        return {each: fault for each, identity in identities.items() if (fault := self._seen[identity][1])}


def _identity(picture: ImageSource) -> Hashable:
    content = picture.content
    return (content if isinstance(content, str | bytes | Path) else id(content)), picture.namesakes


def _fault_of(picture: ImageSource) -> str | None:
    try:
        picture.check()
    except UnreadableImageError as error:
        return error.fault
    return None


def report_unreadable(faults: Faults, are_all: bool, outcome: str, reading: Reading) -> None:
    """Warn, once a run, and say the `outcome`. It is an error if the run is strict, or no picture can be read."""
    if not faults:
        return
    named = list(dict.fromkeys(f"image {show(each.image_id)} from {fault}" for each, fault in faults.items()))
    if are_all:
        raise InputError(
            f"Cannot read {some_of(named)}. No picture is left: give undamaged files, PIL images or arrays, "
            "or their folder as images= or --images."
        )
    problem = f"{counted(len(named), 'picture')} cannot be read: {some_of(named, NAMED)}."
    reading.doubt(problem, outcome, "Mend or remove such files")
