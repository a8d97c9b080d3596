"""One module per kind of figure. Each has `plot(**data)`, which returns a matplotlib figure."""

from importlib import import_module
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

from ablate.store.files import digest, file_digest


def draw(plot: str, data: dict[str, Any]) -> dict[str, bytes]:
    """The figure's files by extension. They hold no date, and the user's matplotlibrc has no say."""
    from matplotlib import style

    from ablate.report.plots.kit import STYLE

    with style.context(["default", STYLE]):
        figure = import_module(f"{__name__}.{plot}").plot(**data)
        png, pdf = BytesIO(), BytesIO()
        figure.savefig(png, format="png", dpi=220, metadata={"Software": None})
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Creator": None, "Producer": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def code_digest() -> str:
    """Changes whenever the same data might be drawn differently."""
    return digest([version("matplotlib"), *map(file_digest, sorted(Path(__file__).parent.glob("*.py")))])
