"""What the datasets' readers share."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from capwap_eval import InputError
from capwap_eval.toolkit import Dataset, stream_json


class RecordDataset(Dataset):
    """A dataset whose JSON files are read one record at a time."""

    layout: str
    """What to give, for error messages."""

    def parse(self, path: Path, key: str | None, record: Any) -> Iterable[Any]:
        """The questions of a record that stands under this key."""
        raise NotImplementedError

    def questions(self, files: Sequence[Path]) -> Iterator[Any]:
        """Whatever `parse` finds. A record of another shape, or a file with nothing, is an error."""
        for path in files:
            count = 0
            for number, (key, record) in enumerate(stream_json(path), start=1):
                try:
                    found = list(self.parse(path, key, record))
                except (AttributeError, KeyError, TypeError) as error:
                    fault = f"it has no {error}" if isinstance(error, KeyError) else "it has another shape"
                    under = f" (under {key[:50]!r})" if key else ""
                    raise InputError(f"{path}, record {number:,}{under}: {fault}. Give {self.layout}.") from None
                count += len(found)
                yield from found
            if not count:
                raise InputError(f"{path} has nothing to convert. Give {self.layout}.")


def named_split(name: str, image_id: object, dev_share: float) -> str | None:
    """The split that a file's name says. A validation set is divided, by a hash of the image, into dev and test."""
    words = set(re.findall("[a-z]+", name.lower()))
    if words & {"val", "valid", "validation"}:
        digest = hashlib.sha256(str(image_id).encode()).digest()
        return "dev" if int.from_bytes(digest[:4]) < dev_share * 2**32 else "test"
    return "train" if "train" in words else "test" if words & {"test", "testdev"} else None
