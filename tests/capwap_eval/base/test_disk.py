import os
import subprocess
import sys
from pathlib import Path

import pytest

from capwap_eval._base import drafts
from capwap_eval._base.disk import write_atomically
from support import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full, /proc and flock")

KILLED_WRITE = """
import os, pathlib
from capwap_eval._base.disk import write_atomically
write_atomically(pathlib.Path("out.txt"), (os.kill(os.getpid(), 9) for _ in "x"))
"""


def names():
    return sorted(path.name for path in Path().iterdir())


def test_the_draft_of_a_killed_write_is_removed_by_the_next():
    run(sys.executable, "-c", KILLED_WRITE, status=-9)
    assert len(names()) == 1
    for name in (".capwap-0123456789abcdef.tmp", ".capwap-notes", "mine.tmp"):
        Path(name).touch()
    write_atomically(Path("other.txt"), ["a"])
    assert names() == [".capwap-notes", "mine.tmp", "other.txt"]


def test_a_draft_that_is_being_written_is_left_alone_however_old():
    def chunks():
        yield "first "
        os.utime(names()[0], (0, 0))
        write_atomically(Path("other.txt"), ["a"])
        yield "second"

    write_atomically(Path("out.txt"), chunks())
    assert Path("out.txt").read_text() == "first second"


def test_another_machines_draft_is_removed_only_once_it_is_idle():
    (draft := Path(".capwap-0123@elsewhere.tmp")).touch()
    drafts.remove_abandoned(Path())
    assert draft.exists()
    os.utime(draft, (0, 0))
    drafts.remove_abandoned(Path())
    assert not draft.exists()


def bench(line):
    Path("captions.json").write_text('{"1": "a red sofa"}')
    command = f'"{sys.executable}" -m capwap_eval.bench {line}'
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("redirection", ["/dev/stdout >>", "/dev/fd/3 3>>", "/proc/self/fd/2 2>>", "link >>"])
def test_an_open_file_is_appended_to(redirection):
    Path("job.log").write_text("earlier\n")
    Path("link").symlink_to("/dev/stdout")
    assert bench(f"score captions.json --metrics length --per-caption {redirection} job.log").returncode == 0
    log = Path("job.log").read_text()
    assert log.startswith("earlier\n")
    assert '"caption": "a red sofa"' in log


def test_rows_and_the_table_share_a_new_file():
    bench("score captions.json --metrics length --format csv --per-caption /dev/stdout > job.log")
    log = Path("job.log").read_text()
    assert '{"image_id": "1", "caption": "a red sofa"' in log
    assert "metric,score,low" in log


@pytest.mark.parametrize("line", ["score captions.json --metrics length", "metrics --format json"])
def test_a_full_disk_behind_standard_output_gives_one_message(line):
    done = bench(f"{line} > /dev/full")
    assert done.returncode == 2
    assert done.stderr.splitlines() == [
        "error: Cannot write to standard output: No space left on device. Free some space or send it elsewhere."
    ]


def test_without_any_stream_to_print_to_the_status_still_tells():
    assert bench("metrics > /dev/full 2>&1").returncode == 2
    assert bench("metrics >&-").returncode == 0
