import logging
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ablate.store.store import Store


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("ABLATE_HOME", str(tmp_path / "home é #1"))
    # An empty mirror: no test can reach a real source by mistake.
    monkeypatch.setenv("ABLATE_MIRROR", str(tmp_path / "mirror"))
    return Store()


@pytest.fixture(autouse=True)
def messages_reach_caplog(monkeypatch):
    """The command line takes the package's logger for itself."""
    monkeypatch.setattr(logging.getLogger("ablate"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("ablate"), "handlers", [])


@pytest.fixture
def server(tmp_path, monkeypatch, store):
    """Serves `folder` on loopback as ABLATE_MIRROR. The next `cuts` answers end halfway."""

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, output):
            content = source.read()
            served.requests.append(self.path)
            served.cuts -= 1
            output.write(content[: len(content) // 2] if served.cuts >= 0 else content)

        def log_message(self, *_):
            pass

    folder = tmp_path / "served"
    folder.mkdir()
    served = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    served.folder, served.requests, served.cuts = folder, [], 0
    served.url = f"http://127.0.0.1:{served.server_port}/"
    monkeypatch.setenv("ABLATE_MIRROR", served.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
    yield served
    served.shutdown()
    served.server_close()
