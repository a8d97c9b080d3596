"""The starter studies that ship with the package."""

from pathlib import Path

STARTERS = Path(__file__).parents[1] / "resources" / "starters"


def init(folder: str | Path = ".") -> dict[Path, bool]:
    """Copy the starter studies into `folder/sweeps`. Gives each, and if it is new: none is replaced."""
    target = Path(folder) / "sweeps"
    files = {}
    for starter in sorted(STARTERS.rglob("*.yaml")):
        path = target / starter.relative_to(STARTERS)
        path.parent.mkdir(parents=True, exist_ok=True)
        files[path] = not path.exists()
        if files[path]:
            path.write_bytes(starter.read_bytes())
    return files
