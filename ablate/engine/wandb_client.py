"""W&B's client, made quiet, kept inside the store, and given time limits."""

import os
import secrets
from pathlib import Path
from typing import Any

from filelock import FileLock

from ablate.study.errors import InputError
from ablate.study.files import read_json, write_json
from ablate.study.store import Store
from ablate.study.wandb_spec import WandbSpec

PATIENCE_SECONDS = 30.0


def patience() -> float:
    """How long W&B may take to start a run, and again to finish it."""
    try:
        return float(os.environ["WANDB_INIT_TIMEOUT"])
    except (KeyError, ValueError):
        return PATIENCE_SECONDS


def notes(store: Store) -> Path:
    """Our own files among W&B's run folders. They go when those are deleted."""
    return store.home / "wandb" / ".ablate"


def store_tag(store: Store) -> str:
    """A random name for this store. It keeps apart the runs of people who share a project."""
    path = notes(store) / "tag.json"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_json(path, {"tag": secrets.token_hex(3)})
    return str(read_json(path)["tag"])


def environment(store: Store) -> dict[str, str]:
    """This process's variables, and those that keep W&B from the home folder and from reporting errors."""
    ours = {
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_CACHE_DIR": str(store.cache / "wandb"),
        "WANDB_DATA_DIR": str(notes(store)),  # Offline runs keep their tables here until they are sent.
    }
    return {**ours, **os.environ, "WANDB_DIR": str(store.home)}


def client(store: Store) -> Any:
    """The `wandb` module."""
    os.environ.update(environment(store))
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    return wandb


def require_key(store: Store, otherwise: str = "") -> None:
    """Raise InputError unless W&B finds credentials. Asks neither the user nor the server."""
    wandb = client(store)
    try:
        if wandb.login(prompt=False, verify=False):
            return
        problem = "there is no API key"
    except wandb.Error as error:
        problem = f"its key is refused ({describe(error)})"
    raise InputError(
        f"W&B is to be used online, but {problem}. Run `wandb login` or set WANDB_API_KEY{otherwise}."
    )


def start_run(store: Store, spec: WandbSpec, **fields: Any) -> Any:
    """A W&B run of its own. `fields` go to `wandb.init`."""
    wandb = client(store)
    settings = wandb.Settings(
        console="off",
        init_timeout=patience(),
        finish_timeout=patience(),
        finish_timeout_raises=True,
        use_dot_wandb=False,
        # Nothing about the machine, the user's code or their repository is recorded.
        disable_git=True,
        save_code=False,
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
    )
    fields.setdefault("id", secrets.token_hex(6))
    return wandb.init(dir=store.home, reinit="create_new", settings=settings, **spec.model_dump(), **fields)


def describe(error: BaseException) -> str:
    """An error's first line, without the key, should it quote that."""
    text = (str(error).strip() or type(error).__name__).splitlines()[0]
    key = os.environ.get("WANDB_API_KEY", "").strip()
    return (text.replace(key, "[key]") if len(key) > 8 else text)[:200].rstrip(".")
