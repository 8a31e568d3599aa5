"""Small datasets in each format that is streamed, and the commands that read them."""

import io
import json
import random
import tarfile
import warnings

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from capwap_eval.bench._main import main
from support import write_lines

WORDS = "a the dog cat red black sofa bus runs sleeps on in grass box man café 2".split()


def made_up_rows(count, seed=0, images=None):
    """With `images`, rows share that many, and an image always has the same references."""

    def sentence(chooser):
        return " ".join(chooser.choices(WORDS, k=chooser.randint(2, 9)))

    chooser = random.Random(seed)
    ids = [chooser.randrange(images) if images else row for row in range(count)]
    return [
        {
            "image_id": each,
            "caption": sentence(chooser),
            "references": [sentence(random.Random(f"{each} {number}")) for number in range(1 + each % 3)],
        }
        for each in ids
    ]


def write_shards(folder, rows, count=3, kind="parquet"):
    folder.mkdir(parents=True, exist_ok=True)
    size = -(-len(rows) // count)
    for number in range(count):
        path, own = folder / f"part-{number}.{kind}", rows[number * size : (number + 1) * size]
        if kind == "parquet":
            pq.write_table(pa.Table.from_pylist(own, pa.Table.from_pylist(rows).schema), path, row_group_size=7)
        else:
            write_lines(path, own)
    return folder


def picture(colour):
    content = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(content, "PNG")
    return content.getvalue()


def write_tar(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


class Command:
    """Runs capwap-bench in this process. `said` is what its last run wrote to standard error."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0, form="json"):
        with warnings.catch_warnings():
            found = main([*map(str, arguments), "--format", form])
        printed, self.said = self._capsys.readouterr()
        assert found == status, self.said
        return json.loads(printed) if form == "json" and not status else printed
