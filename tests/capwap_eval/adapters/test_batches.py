import math
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from capwap_eval import InputError, score
from capwap_eval.adapters import BatchScorer
from shard_files import made_up_rows

ROWS = made_up_rows(120)
TABLE = pa.Table.from_pylist([*ROWS[:9], ROWS[9] | {"caption": None}])
FORMS = {
    "lists": TABLE.to_pydict,
    "arrays": lambda: {name: TABLE[name].to_numpy() for name in TABLE.column_names},
    "pandas": lambda: TABLE.to_pandas().set_axis(range(50, 60)),
    "arrow": lambda: TABLE,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_batch_comes_back_in_its_own_form_with_the_scores_and_the_reasons(form):
    batch = FORMS[form]()
    found = pickle.loads(pickle.dumps(BatchScorer({"overlap": "rouge_l", "same": lambda caption: 1})))(batch)
    assert type(found) is type(batch)
    frame = found.to_pandas() if form == "arrow" else pd.DataFrame(found)
    assert list(frame) == [*TABLE.column_names, "overlap", "same", "capwap_problem"]
    assert list(frame["overlap"][:9]) == [row["rouge_l"] for row in score(ROWS[:9], metrics="rouge_l").per_caption]
    assert math.isnan(frame["same"].iloc[9])
    assert [bool(each) for each in frame["capwap_problem"]] == [False] * 9 + [True]


@pytest.mark.slow
def test_in_datasets_map_no_value_depends_on_the_batch():
    from datasets import Dataset

    references = {row["image_id"]: row["references"] for row in ROWS}
    rows = [{"image_id": row["image_id"], "reply": row["caption"]} for row in ROWS]
    scorer = BatchScorer("cider", references=references, columns={"caption": "reply"})
    found = Dataset.from_list([{"image_id": 0, "reply": None}, *rows]).map(scorer, batched=True, batch_size=1)
    assert list(found["cider"])[1:] == [row["cider"] for row in score(ROWS, metrics="cider").per_caption]


def test_an_empty_batch_gets_the_columns_too():
    assert BatchScorer("length")(TABLE.slice(0, 0)).schema == BatchScorer("length")(TABLE).schema


@pytest.mark.parametrize(
    ("scorer", "batch", "message"),
    [
        (BatchScorer("cider"), TABLE, "cider:idf=coco"),
        (BatchScorer("length", strict=True), TABLE, "Row 9 of the batch: the caption is None"),
        (BatchScorer("length"), ROWS[0], "batched=True"),
        (BatchScorer("length"), {"caption": ["a"], "length": np.ones(1)}, "has a column 'length' already"),
        (BatchScorer("rouge_l"), {"caption": ["a dog"]}, "needs references"),
    ],
)
def test_a_mistake_is_an_error_and_not_a_column_of_nan(scorer, batch, message):
    with pytest.raises(InputError, match=message):
        scorer(batch)
