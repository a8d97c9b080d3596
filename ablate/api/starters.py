"""Studies to start from: those that ship with the package, or one made of a LightningCLI config."""

from pathlib import Path

from ablate import tasks
from ablate.errors import InputError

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


def init_from(config: Path, folder: Path) -> tuple[Path, list[str]]:
    """Write the config's study into `folder/sweeps`. Gives it, and notes on what was guessed or left out."""
    path = folder / "sweeps" / f"{config.stem}.yaml"
    text, notes = tasks.study_from(config, path.parent)
    if path.exists():
        raise InputError(f"{path} exists already. Move it, or name another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path, notes
