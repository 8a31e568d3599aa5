import pytest

from capwap_eval._registry import registry
from capwap_eval.testing import check_metric

BUILT_INS = [
    name
    for name, entry in registry.entries().items()
    if entry.owner.startswith("capwap_plugins.") and isinstance(entry.target, type)
]


def test_the_built_ins_are_found_through_their_entry_points():
    assert {"qa_em", "qa_f1", "qa_supported", "answer_present"} <= set(BUILT_INS)


@pytest.mark.parametrize("name", BUILT_INS)
def test_each_built_in_follows_the_contract(name):
    check_metric(name)
