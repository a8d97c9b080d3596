import pytest

from ablate.report import plots


@pytest.fixture
def drawings(monkeypatch):
    """Stand in for matplotlib, which is slow, and list what was asked of it."""
    asked = []

    def draw(plot, data):
        asked.append(plot)
        return dict.fromkeys(["png", "pdf"], repr(data).encode())

    monkeypatch.setattr(plots, "draw", draw)
    return asked
