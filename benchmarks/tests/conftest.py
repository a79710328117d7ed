import pytest


@pytest.fixture(autouse=True)
def own_work_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("PROFBOARD_BENCHMARK_DIR", str(tmp_path))
