import numpy as np

from profboard.model import memo
from tests.support.traces import Trace


def test_large_values_are_forgotten_by_their_last_use(monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 2500)
    derived = []

    @memo.memoized
    def derive(profile, name, size):
        derived.append(name)
        return {"columns": (np.zeros(size, np.uint8),)}

    profile = Trace().profile()
    for name in ["small", "a", "b", "a", "c", "a", "small", "b"]:
        derive(profile, name, 10 if name == "small" else 1000)
    assert derived == ["small", "a", "b", "c", "b"]
