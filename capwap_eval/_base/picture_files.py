"""The pictures in a folder, and the ids by which each can be named."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from more_itertools import map_reduce

from capwap_eval._base.errors import warn
from capwap_eval._base.ids import IMAGE_EXTENSION, extension_of, image_key
from capwap_eval._base.images import RAW_EXTENSIONS, ImageSource
from capwap_eval._base.text import is_unicode

# An id keeps these, because the keys of stored reports and features do. Some cannot be read, and are then named.
_RARER_EXTENSIONS = {*".jfif .jpe .jp2 .jxl .heif .apng .mpo .pbm .pgm .pnm .psd .svg .tga".split(), *RAW_EXTENSIONS}
_EXACT = "#exact"


def files_under(folder: Path) -> Iterator[Path]:
    """In order, through links, and without hidden files and folders."""
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True, onerror=_warn_if_closed):
        visited.add(Path(parent).resolve())
        children[:] = [
            name for name in sorted(children) if name[0] != "." and Path(parent, name).resolve() not in visited
        ]
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")


def _warn_if_closed(error: OSError) -> None:
    if isinstance(error, PermissionError):
        warn(f"The folder {error.filename} cannot be read ({error.strerror}), so its files are left out.")


def pictures_under(folder: Path) -> dict[str, Path]:
    """By their paths within the folder."""
    return {
        path.relative_to(folder).as_posix(): path
        for path in files_under(folder)
        if IMAGE_EXTENSION.search(path.name) or path.suffix.lower() in _RARER_EXTENSIONS
    }


def find_images(folder: Path) -> dict[str, ImageSource]:
    """The pictures under a folder, keyed both by their path within it and by their name alone.

    Files that differ only in their extension are also keyed with it, and any that is still in doubt by its exact id.
    """
    files = pictures_under(folder)
    by_path = map_reduce(files, image_key, files.__getitem__)
    found = map_reduce(files.values(), lambda path: image_key(path.name)) | by_path
    for key in list(found):
        if extension_of(key) and image_key(key) in found:  # or else pet.jpg.png would be taken for pet.jpg
            found |= {key + extension: each for extension, each in _by_extension(found.pop(key)).items()}
    for key, paths in list(found.items()):
        if len(paths) > 1 and len(twins := _by_extension(paths)) > 1:
            found |= {key + extension: each for extension, each in twins.items()}
    rarer = [name for name in files if not extension_of(name)]
    by_stem = map_reduce(rarer, lambda name: image_key(name.rpartition(".")[0]), files.__getitem__)
    exact = {image_id: [files[name]] for name, image_id in ids_of(list(files)).items() if image_id != name}
    return {key: ImageSource(key, paths[0], tuple(paths[1:])) for key, paths in (by_stem | found | exact).items()}


def _by_extension(paths: Sequence[Path]) -> dict[str, list[Path]]:
    return map_reduce(paths, lambda path: extension_of(path.name))


def ids_of(names: Sequence[str]) -> dict[str, str]:
    """For each path within a folder, an id that names that file alone: the path itself, wherever it will do.

    It will not for 001.jpg beside 1.jpg, which are one id, for pet.jpg.png, or for a name that is not Unicode.
    """
    groups = map_reduce(names, image_key)
    doubled = {image_key(each) for key in groups if extension_of(key) for each in (key, key.rpartition("/")[2])}
    ids = {}
    for key, group in groups.items():
        is_clear = len(group) == 1 or len(set(map(extension_of, group)) - {""}) == len(group)
        for name in group:
            is_plain = is_clear and not extension_of(key) and key not in doubled and is_unicode(name)
            ids[name] = name if is_plain else quote(os.fsencode(name)) + _EXACT
    return {name: ids[name] for name in names}


def name_of(image_id: str) -> str:
    """The reverse of `ids_of`."""
    return os.fsdecode(unquote_to_bytes(image_id.removesuffix(_EXACT))) if image_id.endswith(_EXACT) else image_id
