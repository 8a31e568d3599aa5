import json

import pyarrow.parquet as pq
import pytest

from capwap_eval import metric, score
from shard_files import made_up_rows, write_shards

ROWS = made_up_rows(120)


@pytest.fixture
def measured(tmp_path, monkeypatch):
    """The ids that the metric `number` has met. It is interrupted at those in `stops`."""

    class Seen(list):
        stops = ()

    seen = Seen()

    @metric("number", version="1")
    def number(caption, image_id):
        if image_id in seen.stops:
            raise KeyboardInterrupt
        seen.append(image_id)
        return image_id

    monkeypatch.chdir(tmp_path)
    write_shards(tmp_path / "in", ROWS)
    return seen


def ids_in(folder):
    return pq.read_table(folder)["image_id"].to_pylist()


def test_a_stopped_run_goes_on_with_the_shard_that_it_was_in(bench, measured):
    measured.stops = [70]
    bench("filter", "in", "--metrics", "number", "--out", "out", status=130)
    assert ids_in("out") == list(range(40))
    measured.stops, measured[:] = (), []
    bench("filter", "in", "--metrics", "number", "--out", "out")
    assert (measured, ids_in("out")) == (list(range(40, 120)), list(range(120)))


def test_other_rules_and_a_lost_file_cost_no_scoring(bench, measured, tmp_path):
    bench("filter", "in", "--keep", "number<10", "--out", "out")
    assert bench("filter", "in", "--keep", "number>=top50%", "--out", "out")["kept"] == 60
    (tmp_path / "out/part-2.parquet").unlink()
    bench("filter", "in", "--keep", "number>=top50%", "--out", "out")
    assert (measured, ids_in("out")) == (list(range(120)), list(range(60, 120)))


def test_a_changed_or_new_shard_is_scored_and_moves_the_share(bench, measured, tmp_path):
    bench("filter", "in", "--keep", "number>=top50%", "--out", "out")
    measured.clear()
    later = made_up_rows(160)[120:]
    (write_shards(tmp_path / "new", later, count=1) / "part-0.parquet").replace(tmp_path / "in/part-0.parquet")
    bench("filter", "in", "--keep", "number>=top50%", "--out", "out")
    assert (measured, sorted(ids_in("out"))) == (list(range(120, 160)), list(range(100, 160)))


def test_a_new_shard_changes_every_row_of_a_metric_that_prepares_on_the_whole_set(bench, measured):
    bench("filter", "in/part-0.parquet", "--metrics", "cider", "--out", "out")
    bench("filter", "in", "--metrics", "cider", "--out", "out")
    assert pq.read_table("out")["cider"].to_pylist() == [
        row["cider"] for row in score(ROWS, metrics="cider").per_caption
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in", "--metrics", "length"], "holds a run with other metrics"),
        (["in", "--metrics", "number", "--extract", "plain"], "other extract"),
        (["in", "--metrics", "number", "--columns", "caption=references.0"], "other columns"),
        (["in", "--metrics", "number", "--references", "in"], "inputs"),
        (["in/part-0.parquet", "--metrics", "number"], "shards that are not named now (part-1; part-2)"),
        (["out/part-0.parquet", "--metrics", "number"], "outside the output"),
    ],
)
def test_another_run_is_not_mixed_in_and_nothing_is_lost(bench, measured, arguments, message):
    bench("filter", "in", "--metrics", "number", "--out", "out")
    bench("filter", *arguments, "--out", "out", status=2)
    assert message in bench.said
    assert ids_in("out") == list(range(120))


def test_a_folder_of_other_files_or_of_a_newer_release_is_refused(bench, measured, tmp_path):
    bench(
        "filter", "in/part-0.parquet", "--metrics", "number", "--out", write_shards(tmp_path / "mine", ROWS), status=2
    )
    assert "holds other files" in bench.said
    bench("filter", "in", "--metrics", "number", "--out", "out")
    path = tmp_path / "out/_state/run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    bench("filter", "in", "--metrics", "number", "--out", "out", status=2)
    assert "newer CapWAP" in bench.said
