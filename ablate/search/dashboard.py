"""Look at a store's searches in optuna-dashboard."""

import json
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from ablate.errors import InputError
from ablate.search.journal import journal_path, open_storage
from ablate.store.store import Store


def optuna_server(store: Store, port: int) -> WSGIServer:
    """On loopback, and read-only: its buttons could else delete a study, or end a trial, under a search."""
    if not find_spec("optuna_dashboard"):
        raise InputError("--optuna needs a package that is not installed: pip install optuna-dashboard")
    from optuna_dashboard import wsgi

    if not journal_path(store).exists():
        raise InputError(f"{store.home} has no searches yet. Start one with `ablate search STUDY`.")
    app = wsgi(open_storage(store))

    def read_only(request: dict[str, Any], respond: Callable[..., Any]) -> Iterable[bytes]:
        if request["REQUEST_METHOD"] in ("GET", "HEAD"):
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
