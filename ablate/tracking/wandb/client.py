"""W&B's client, made quiet, kept inside the store, and given time limits."""

import os
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from ablate.errors import InputError
from ablate.store.files import digest, read_json, remove, write_json
from ablate.store.store import Store
from ablate.study.file.wandb_spec import WandbSpec

PATIENCE_SECONDS = 30.0
GRACE_SECONDS = 10.0
"""For W&B's own time limits to strike first: they leave its client in order."""
EMPTY_LOG_BYTES = 7
"""The header of a run's log."""

T = TypeVar("T")

_stuck: list[threading.Thread] = []


def patience() -> float:
    """How long W&B may take to start a run, and again to finish it."""
    try:
        return float(os.environ["WANDB_INIT_TIMEOUT"])
    except (KeyError, ValueError):
        return PATIENCE_SECONDS


def in_time(call: Callable[[], T]) -> T:
    """`call()`, or TimeoutError. W&B's client waits without end for a service that has frozen."""
    if any(thread.is_alive() for thread in _stuck):
        raise TimeoutError("it did not answer")
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(patience() + GRACE_SECONDS)
    if thread.is_alive():
        _stuck.append(thread)
        raise TimeoutError("it did not answer")
    return result.result()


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
        "WANDB_SILENT": "true",
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_DIR": str(store.home),
        "WANDB_CACHE_DIR": str(store.cache / "wandb"),
        "WANDB_DATA_DIR": str(notes(store)),  # An offline run's tables wait here to be sent.
    }
    return ours | dict(os.environ)


def client(store: Store) -> Any:
    """The `wandb` module, which takes some settings only from the environment. Commands restore that."""
    os.environ.update(environment(store))
    import wandb

    return wandb


def require_key(store: Store, otherwise: str = "") -> None:
    """Raise InputError unless W&B finds credentials. Asks neither the user nor the server."""
    if (mode := os.environ.get("WANDB_MODE", "").lower()) in ("offline", "disabled"):
        raise InputError(f"This needs W&B's server, but WANDB_MODE is {mode}. Unset it{otherwise}.")
    try:
        wandb = client(store)
        if wandb.run or wandb.login(prompt=False, verify=False):
            return
        problem = "there is no API key"
    except Exception as error:
        problem = f"its API key or settings are invalid ({describe(error)})"
    raise InputError(
        f"W&B is to be used online, but {problem}. Run `wandb login` or set WANDB_API_KEY{otherwise}."
    )


def start_run(
    store: Store, spec: WandbSpec, key: str, on_stop: Callable[[], None] = lambda: None, **fields: Any
) -> Any:
    """A W&B run of its own, for the work that `key` names. `fields` go to `wandb.init`.

    `on_stop` is called if the server stops the run.
    """
    wandb = client(store)
    # W&B would turn to the system's temporary folder, where nobody would find the run.
    (store.home / "wandb").mkdir(parents=True, exist_ok=True)
    # An attempt that was refused or killed at once left a log with no record, and one such log
    # makes `wandb sync` pass over the whole folder.
    for log in [log for folder in logged_folders(store, key[:8]) for log in folder.glob("*.wandb")]:
        if log.stat().st_size <= EMPTY_LOG_BYTES:
            remove(log.parent)
    settings = wandb.Settings(
        console="off",
        init_timeout=patience(),
        finish_timeout=patience(),
        finish_timeout_raises=True,
        stop_fn=on_stop,
        use_dot_wandb=False,
        # No hardware, package list, code or repository is recorded.
        disable_git=True,
        save_code=False,
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
    )
    # An id of our own, or WANDB_RUN_ID would make one run of all. An agent's id overrides it.
    own = {
        "id": key[:8] + secrets.token_hex(4),
        "dir": store.home,
        "reinit": "create_new",
        "settings": settings,
    }
    return wandb.init(**(own | spec.model_dump() | fields))


def logged_folders(store: Store, start: str) -> list[Path]:
    """The folders of the W&B runs whose ids start so, oldest first."""
    folder, wanted = store.home / "wandb", f"-{start}"
    # Not by a glob, which is several times as slow: each run looks through the folders of all before it.
    names = [name for name in os.listdir(folder) if wanted in name] if folder.is_dir() else []
    dated = sorted((name.partition("run-")[2], name) for name in names)
    return [folder / name for end, name in dated if wanted in end]


def has_media(folder: Path) -> bool:
    return (folder / "files" / "media").is_dir()


def withdraw(store: Store, folder: Path) -> None:
    """Move an offline attempt out of `wandb sync`'s sight, unless it has more than a later one repeats."""
    if folder.name.startswith("offline-") and folder.exists() and not has_media(folder):
        (aside := notes(store) / "replaced").mkdir(parents=True, exist_ok=True)
        folder.rename(aside / folder.name)


def finish_run(run: Any, exit_code: int = 0) -> None:
    """Raises if the run did not reach the server whole."""
    log = Path(run.settings.log_internal)
    run.finish(exit_code=exit_code)
    # When the server refuses a run's data, the client gives up and tells only its log.
    if log.exists() and b"filestream: fatal error" in log.read_bytes():
        raise ConnectionError("the server refused a run's data")


def stop_mark(store: Store, run_id: str) -> Path:
    """Our agent leaves this file before it stops a job for W&B."""
    return store.cache / "wandb" / f"stop-{digest(run_id)}"


def stop_requested(store: Store, run: Any) -> bool:
    """Whether W&B has stopped this process's sweep job, by our agent's word or by the server's."""
    mark = stop_mark(store, os.environ.get("WANDB_RUN_ID", ""))
    if mark.exists():
        remove(mark)
        return True
    with suppress(Exception):  # A server that does not answer has asked for nothing.
        if run and not run.offline:
            from wandb.sdk.launch.api import LaunchApi

            return bool(in_time(lambda: LaunchApi().check_stop_requested(run.project, run.entity, run.id)))
    return False


def describe(error: BaseException) -> str:
    """An error's first line, without the key, should it quote that."""
    text = (str(error).strip() or type(error).__name__).splitlines()[0]
    if isinstance(error, TimeoutError) or "timed out" in text.lower():
        return "it did not answer in time"
    key = os.environ.get("WANDB_API_KEY", "").strip()
    return (text.replace(key, "[key]") if len(key) > 8 else text)[:200].rstrip(".")
