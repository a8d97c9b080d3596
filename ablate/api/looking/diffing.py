"""How two runs differ."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ablate.api.looking.finding import FoundRun
from ablate.api.looking.showing import describe
from ablate.study import paths
from ablate.usercode import equivalents, modules

PARTS = "settings", "inputs", "code", "versions", "scores"


def difference(first: FoundRun, second: FoundRun) -> dict[str, Any]:
    """For each of `PARTS`, the two values of each name that differs, with None where a run has none.

    `code` has the digests of files. `comments_only` lists those of them whose edit changes no result.
    """
    shown = [describe(run) for run in (first, second)]
    (a, a_forms), (b, b_forms) = (_parts(*pair) for pair in zip((first, second), shown, strict=True))
    found: dict[str, Any] = {part: _differing(a[part], b[part]) for part in PARTS}
    # What is not recorded of a run is not known to differ.
    unknown = [part for part in ("inputs", "code") if not all(one["versions"] for one in shown)]
    found |= {part: {k: pair for k, pair in found[part].items() if None not in pair} for part in unknown}
    if not all(one["state"] == "done" for one in shown):
        found["versions"] = {k: pair for k, pair in found["versions"].items() if None not in pair}
    if not all("test" in one["scores"] for one in shown):
        of_test = ("test", "logged")
        found["inputs"] = {k: pair for k, pair in found["inputs"].items() if not k.startswith(of_test)}
    return {
        "runs": [one["id"] for one in shown],
        "states": [one["state"] for one in shown],
        **found,
        "comments_only": [name for name in found["code"] if a_forms.get(name, 0) == b_forms.get(name, 1)],
        "unknown": unknown,
    }


def _parts(run: FoundRun, shown: dict[str, Any]) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """Also the normalized digests of its code."""
    inputs, versions = dict(shown["inputs"]), dict(shown["versions"])
    code, forms = dict[str, str](), dict[str, str]()
    for role, key in shown["inputs"].items():
        with suppress(OSError, ValueError, KeyError):  # An input that is not in the store stays a digest.
            if copy := equivalents.copy_of(run.store, key):
                index = json.loads((run.store.input(modules.KIND, copy) / "index.json").read_bytes())
                code |= {name.replace("^/", "../"): value for name, value in index["files"].items()}
                forms |= {n.replace("^/", "../"): v for n, v in equivalents.forms(run.store, copy)[1].items()}
                versions |= {f"{role} package": index["release"]} if index["release"] else {}
            if copy == key:
                del inputs[role]
            elif role == "data" and (record := next(run.store.inputs.glob(f"*/{key}"), None)):
                fields = json.loads(record.read_bytes())
                del inputs[role]
                inputs |= paths.flatten(
                    {role: {k: v for k, v in fields.items() if k not in ("code", "format")}}
                )
    own = {name: shown[name] for name in ("seed", "threads") if shown[name] is not None}
    parts = {
        "settings": {"threads": 1} | own | paths.flatten(shown["settings"]),
        "inputs": inputs,
        "code": code,
        "versions": versions,
        "scores": {f"{split} {k}": v for split, values in shown["scores"].items() for k, v in values.items()},
    }
    return parts, forms


def _differing(a: Mapping[str, Any], b: Mapping[str, Any]) -> dict[str, list[Any]]:
    pairs = {name: [a.get(name), b.get(name)] for name in {**a, **b}}
    return {name: pair for name, pair in pairs.items() if repr(pair[0]) != repr(pair[1])}
