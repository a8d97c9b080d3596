"""Keep keys and this machine's paths out of a pack."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)(_|$)", re.I)
_SECRETS = (
    r"""(?i:wandb[^\n]{0,40}key|api_key)\W{1,6}[\w-]*[0-9a-f]{40}""",
    r"\b(wandb_v1_\w{30,}|hf_[A-Za-z0-9]{34}\b|sk-(?=[\w-]*\d)[\w-]{32,}|gh[pos]_\w{36}|AKIA[0-9A-Z]{16})",
    r"-----BEGIN [A-Z ]*PRIVATE KEY",
    r"://[^\s/:@{$]+:[^\s/@{$]+@|://\S+[?&](?i:token|sig|x-amz-signature|key)=[\w%-]{8}",
)
_FOLDERS = re.compile(r"""(?<![\w:/.~*}])(?:~?/|[A-Za-z]:\\)(?:[^\s/\\'"]+[/\\])+""")


class Screen:
    def __init__(self, folders: Iterable[Path]) -> None:
        """`folders` are those of this machine that the study is known to touch."""
        own = {str(spelt) for path in (*folders, Path.home(), Path.cwd()) for spelt in (path, path.resolve())}
        roots = sorted((re.escape(root) for root in own if root.strip("/") not in ("", "tmp")), key=len)
        self._paths = re.compile(rf"(?<![\w./-])({'|'.join(reversed(roots)) or '(?!)'})(?![\w-])/?")
        values = [v for name, v in os.environ.items() if _SECRET_NAME.search(name) and len(v) >= 16]
        self._secrets = re.compile("|".join([*_SECRETS, *(re.escape(v) for v in values if v[0] != "/")]))

    def secret(self, content: bytes) -> int | None:
        """The line of the first key or password."""
        return _line(self._secrets, content)

    def path(self, content: bytes) -> int | None:
        """The line of the first path of this machine."""
        return _line(self._paths, content)

    def clean(self, sentence: str) -> str:
        """With files by base name, and no key."""
        return self._secrets.sub("[removed]", _FOLDERS.sub("", self._paths.sub("", sentence)))


def _line(pattern: re.Pattern[str], content: bytes) -> int | None:
    found = pattern.search(text := content.decode(errors="replace"))
    return text.count("\n", 0, found.start()) + 1 if found else None
