"""Look at a study's searches in optuna-dashboard, through a copy in memory."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from itertools import count
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna
from optuna.storages import InMemoryStorage

from ablate.errors import InputError
from ablate.search.journal import journal_path, read_storage, sweep_name
from ablate.search.loop import span
from ablate.study.design import Design


class StudyView:
    """The study's searches and local sweeps, under readable names."""

    def __init__(self, design: Design) -> None:
        self.design, self.store = design, design.task.store
        self.titles: dict[tuple[str, str], str] = {}
        """By stored name and plain title. Optuna's ids follow their order, so a page keeps its search."""

    def stamp(self) -> list[int]:
        """Changes when there is more to show."""
        paths = journal_path(self.store), self.store.studies / self.design.spec.name
        return [path.stat().st_mtime_ns for path in paths if path.exists()]

    def storage(self) -> InMemoryStorage:
        journal, copy = read_storage(self.store), InMemoryStorage()
        stored = set(optuna.get_all_study_names(journal))
        for name, title in self._named():
            if name in stored and (name, title) not in self.titles:
                spellings = (f"{title} (other settings {n})" if n else title for n in count())
                self.titles[name, title] = next(one for one in spellings if one not in self.titles.values())
        for (name, _), title in self.titles.items():
            if name in stored:
                source = optuna.load_study(study_name=name, storage=journal)
                shown = optuna.create_study(study_name=title, storage=copy, directions=source.directions)
                shown.set_user_attr("stored as", name)
                shown.add_trials(map(self._timed, source.get_trials()))
        return copy

    def _named(self) -> Iterator[tuple[str, str]]:
        """Those of the study as it now stands come first, and then the latest."""
        study, key = self.design.study, self.design.key
        every = self.store.manifests(study.spec.name)
        own = every and self.store.own_manifests(every[0].model_copy(update={"source": study.source}))
        found = own or [manifest for manifest in every if manifest.key == key]
        for manifest in sorted(found, key=lambda manifest: (manifest.key != key, -manifest.written)):
            for search in manifest.searches:
                fold = f" fold {search.fold}" if search.fold else ""
                yield search.name, f"{search.dataset}{fold} {search.variant}"
            for sweep in sorted({ref.sweep for ref in manifest.uses if ref.sweep}):
                jobs = [ref for ref in manifest.uses if ref.sweep == sweep]
                datasets, variants = (
                    sorted({ref.dataset for ref in jobs}),
                    sorted({ref.variant for ref in jobs}),
                )
                yield sweep_name(sweep, manifest), f"{'+'.join(datasets)} {'+'.join(variants)} sweep {sweep}"

    def _timed(self, trial: optuna.trial.FrozenTrial) -> optuna.trial.FrozenTrial:
        """The first release stored only the moment at which a trial's batch ended."""
        about = trial.user_attrs
        runs = [about["run"]] if "run" in about else [run for run, _ in about.get("runs", [])]
        if trial.datetime_start == trial.datetime_complete and (times := span(self.store, runs)):
            trial.datetime_start, trial.datetime_complete = times
        return trial


def optuna_server(design: Design, port: int) -> WSGIServer:
    """On loopback, and read-only: what its buttons changed would be lost with the copy."""
    if not find_spec("optuna_dashboard"):
        raise InputError("--optuna needs a package that is not installed: pip install optuna-dashboard")
    from optuna_dashboard import wsgi

    view, lock = StudyView(design), threading.Lock()
    stamp, app = view.stamp(), wsgi(view.storage())
    if not view.titles:
        raise InputError(
            f"{design.spec.name} has no searches in {view.store.home} yet. Run `ablate search STUDY`."
        )

    def read_only(request: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        nonlocal stamp, app
        if request["REQUEST_METHOD"] in ("GET", "HEAD"):
            with lock:
                if (now := view.stamp()) != stamp:
                    stamp, app = now, wsgi(view.storage())
            return app(request, respond)
        respond("403 Forbidden", [("Content-Type", "application/json")])
        return [json.dumps({"reason": "ablate shows its searches read-only."}).encode()]

    try:
        return make_server("127.0.0.1", port, read_only, _Server, _Quiet)
    except OSError as error:
        raise InputError(f"--port {port}: {error.strerror}. Choose another, or 0 for any free one.") from None


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_: Any, **__: Any) -> None:
        pass
