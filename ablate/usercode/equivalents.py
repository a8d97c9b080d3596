"""What stands for a copy of users' code in a run's id, so that an edit to its comments makes no new run.

A job's `inputs` name the exact copy that it runs. Its id takes the copy's normalized digest, which is the
same on every machine. Earlier releases took the exact one: a store that has such a copy goes on using it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice, product
from pathlib import Path
from typing import Any

from ablate.store.files import DIGEST_LENGTH, digest, read_json
from ablate.store.results import Job
from ablate.store.store import Overlay, Store
from ablate.usercode import normalizing
from ablate.usercode.modules import KIND, NORMALIZED
from ablate.usercode.normalizing import Counts

RECORDS = "data-modules"
"""The kind of input that is a record, and names a copy under `code`."""
_CODE = re.compile(rb'"code":"([0-9a-f]{%d})"' % DIGEST_LENGTH)
MAX_SPELLINGS = 400


def identified(store: Store, job: Job) -> Job:
    """The job under the id of its stored run, if it has one, and else under this store's usual id."""
    if len(found := list(spellings(store, job))) == 1:
        return found[0]
    stored = [spelt for spelt in found if store.run(spelt.id).path.is_dir()]
    return next((spelt for spelt in stored if store.run(spelt.id).done()), (stored or found)[0])


def spellings(store: Store, job: Job) -> Iterator[Job]:
    """The job under each id that its run may have, the usual one first."""
    roles = {role: found for role, key in job.inputs.items() if (found := _stand_ins(store, key)) != [key]}
    for keys in islice(product(*roles.values()), MAX_SPELLINGS):
        stand_ins = {role: key for role, key in zip(roles, keys, strict=True) if key != job.inputs[role]}
        yield job.model_copy(update={"stand_ins": stand_ins})


def same(store: Store, old: str, new: str) -> bool:
    """Whether two inputs differ in no more than their code's comments, docstrings and formatting."""
    return old == new or not set(_stand_ins(store, old)).isdisjoint(_stand_ins(store, new))


def copy_of(store: Store, key: str) -> str | None:
    """The copy of code that an input is, or that it names."""
    if store.input(KIND, key).is_dir():
        return key
    found = _CODE.search(_record(store, key))
    return found[1].decode() if found else None


def differing(store: Store, old: str, new: str) -> list[str]:
    """The files that differ between two copies. Empty if one of them is not in the store."""
    with suppress(OSError, ValueError, KeyError):
        before, now = (_index(store.input(KIND, key))["files"] for key in (old, new))
        names = sorted(name for name in before | now if before.get(name) != now.get(name))
        counts = max(forms(store, key)[0] for key in (old, new))

        def form(key: str, name: str) -> str:
            return normalizing.form(name, (store.input(KIND, key) / name).read_bytes(), counts)

        return [
            name for name in names if name not in before.keys() & now or form(old, name) != form(new, name)
        ]
    return []


def forms(store: Store, key: str) -> tuple[Counts, dict[str, str]]:
    """As `normalizing.forms`, of a copy."""
    return _forms(store.input(KIND, key))


def _stand_ins(store: Store, key: str) -> list[str]:
    if key not in store.equivalents:
        store.equivalents[key] = [key]
        with suppress(OSError, ValueError, KeyError):  # A copy that is lost is known by its own digest alone.
            if (code := copy_of(store, key)) == key:
                store.equivalents[key] = list(dict.fromkeys(_of_copy(store, key)))
            elif code:
                record = _record(store, key)
                store.equivalents[key] = [
                    digest(record.replace(code.encode(), other.encode())) for other in _stand_ins(store, code)
                ]
    return store.equivalents[key]


def _of_copy(store: Store, key: str) -> list[str]:
    path = store.input(KIND, key)
    if not (names := _index(path)["files"].keys()):
        return [key]
    normal, earlier = _normalized(path), []
    for other in ((store.under if isinstance(store, Overlay) else store).inputs / KIND).glob("[!.]*"):
        with suppress(OSError, ValueError, KeyError):
            alike = not (other / NORMALIZED).exists() and _index(other)["files"].keys() == names
            if alike and _normalized(other) == normal:
                earlier.append((other.name != key, -(other / "index.json").stat().st_mtime, other.name))
    return [*(name for *_, name in sorted(earlier)), normal, key]


def _normalized(path: Path) -> str:
    """Where a module was found stays out: that differs from machine to machine."""
    return digest(["normalized", _forms(path)[1], _index(path)["release"], _index(path).get("left_out")])


@lru_cache(maxsize=256)
def _forms(path: Path) -> tuple[Counts, dict[str, str]]:
    files = _index(path)["files"]
    code = {name: (path / name).read_bytes() for name in files if name.endswith(".py")}
    if any(digest(content) != files[name] for name, content in code.items()):
        raise ValueError(f"{path} is damaged")
    counts, found = normalizing.forms(code)
    return counts, files | found


def _index(path: Path) -> dict[str, Any]:
    return read_json(path / "index.json")


def _record(store: Store, key: str) -> bytes:
    return path.read_bytes() if (path := store.input(RECORDS, key)).is_file() else b""
