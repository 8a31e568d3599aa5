"""A second run takes every model's work from the disk, and gives the very numbers and evidence of the first."""

import numpy as np
import pytest

from capwap_eval import load_reader, score
from capwap_eval._models import store
from capwap_plugins.pictures import embeddings
from support import CAPTIONS, QUESTIONS, REFERENCES
from tiny_models import save_tiny_model

pytestmark = pytest.mark.slow

PICTURES = {key: np.full((32, 32, 3), 70 * key + 3, np.uint8) for key in CAPTIONS}


@pytest.mark.parametrize("name", ["qa_gain", "alignment_recall", "entailment", "fluency", "image_match", "spice"])
@pytest.mark.filterwarnings("ignore:qa_gain learns")
def test_no_models_work_is_done_twice(name, stored_results, monkeypatch, tmp_path):
    reader, computed = save_tiny_model(tmp_path), []
    writing = store.Store.writing
    monkeypatch.setattr(store.Store, "writing", lambda self: computed.append(name) or writing(self))

    def as_in_a_new_process():
        embeddings._caches.clear()
        load_reader(reader)._answers.clear()
        computed.clear()
        report = score(CAPTIONS, QUESTIONS, references=REFERENCES, images=PICTURES, metrics=name, reader=reader)
        return report.per_caption, report.evidence(name)

    first = as_in_a_new_process()
    assert computed
    assert as_in_a_new_process() == first
    assert not computed
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "0")
    assert as_in_a_new_process() == first
