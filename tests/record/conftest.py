import pytest


@pytest.fixture(autouse=True)
def outside_any_launcher(monkeypatch):
    for name in ("RANK", "SLURM_PROCID", "PADDLE_TRAINER_ID", "OMPI_COMM_WORLD_RANK"):
        monkeypatch.delenv(name, raising=False)
