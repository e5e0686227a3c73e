import pytest

from nooa_tasks import Signature, SuiteError
from nooa_tasks.binding.entries import choose_entry

PUBLIC, PRIVATE = (Signature("Clerk", name, {"text": {}}, ("text",)) for name in ("sort", "_label"))


@pytest.mark.parametrize(
    ("entry", "chosen"), [(None, PUBLIC), ("Clerk", PUBLIC), ("_label", PRIVATE), ("Clerk._label", PRIVATE)]
)
def test_a_private_method_is_the_entry_only_when_it_is_named(entry, chosen):
    assert choose_entry([PRIVATE, PUBLIC], ["text"], entry) is chosen


def test_an_agent_with_only_private_methods_is_told_to_name_one():
    with pytest.raises(SuiteError, match=r"with --entry: Clerk._label\(text\)"):
        choose_entry([PRIVATE], ["text"], None)
