import pytest

from auditor.inputs import partitions


@pytest.fixture
def shrink_memory(monkeypatch):
    """Once it has been called, a table of a few thousand rows is too large for memory."""

    def shrink():
        monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 1000)
        monkeypatch.setattr(partitions, "PARTITION_ROWS", 2000)

    return shrink
