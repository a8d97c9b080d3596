"""Notice the Python files that a user's code runs or reads by their path, which no import shows."""

import os
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from ablate.usercode import locations, scopes

_STANDARD = "<frozen ", sysconfig.get_path("stdlib") + os.sep
_BYSTANDERS = "_find_and_load", "updatecache"
"""An import, which `Scope.strays` reports, and the lines of a traceback."""
_seen: WeakKeyDictionary[scopes.Scope, set[str]] = WeakKeyDictionary()


@cache
def listen() -> None:
    """For the rest of the process: Python cannot remove an audit hook."""
    sys.addaudithook(_hear)


def by_path(scope: scopes.Scope) -> list[str]:
    """Those that were used in this scope, and that are neither installed, stored nor a module's own file."""
    within = scope, *scope.apart.values()
    if not (files := {Path(file) for each in within for file in _seen.get(each, ())}):
        return []
    inputs = {copy.parents[1] for each in within for copy in each.copies}
    imported = set(map(scopes.file_of, sys.modules.copy().values()))
    return sorted(
        str(file)
        for file in files
        if not (str(file) in imported or locations.is_installed(file) or locations.is_copy(str(file)))
        and inputs.isdisjoint(file.parents)
        and file.is_file()
    )


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        file = getattr(arguments[0], "co_filename", None)
    elif event == "open" and "r" in (arguments[1] or ""):  # For `exec(open(path).read())`.
        file = arguments[0]
    else:
        return
    named = isinstance(file, str | Path) and str(file).endswith(".py")
    if named and (scope := scopes.active()) and _asked_by_user(sys._getframe().f_back):
        _seen.setdefault(scope, set()).add(os.path.abspath(str(file)))


def _asked_by_user(frame: FrameType | None) -> bool:
    """Directly or through the standard library. Other libraries read and generate code for their own ends."""
    while frame and frame.f_code.co_name not in _BYSTANDERS:
        if locations.is_copy(file := frame.f_code.co_filename):
            return True
        if not file.startswith(_STANDARD) or "site-packages" in file:
            return False
        frame = frame.f_back
    return False
