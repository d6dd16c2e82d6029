import numpy as np
import pytest

from ensemblage.exceptions import InputError
from ensemblage.lanes import calls


@pytest.mark.parametrize(
    "change",
    [
        lambda words: [*words[:2], words[3], words[2], *words[4:]],
        lambda words: words[1:],
        lambda words: [*words, 0],
        lambda words: words[:-1],
    ],
    ids=["size and item size swapped", "one owner fewer", "a field more", "a stride fewer"],
)
def test_another_layout_of_arrays_is_refused_before_any_call(monkeypatch, change):
    words = calls._words

    def changed(value):
        return change(words(value)) if isinstance(value, np.ndarray) else words(value)

    calls._require_known_layout.cache_clear()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="lays out arrays"):
        patch.setattr(calls, "_words", changed)
        calls.Call(None, (np.zeros(3),), 0, 0)
    calls._require_known_layout()
