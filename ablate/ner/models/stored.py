"""What is amiss with a stored run: a file that is cut or gone, or a fault of the code that trained it."""

import zipfile
from functools import lru_cache
from pathlib import Path

from ablate.errors import RunError
from ablate.ner.data.splits import read_split
from ablate.ner.pretrained import encoders
from ablate.store.files import read_json
from ablate.store.integrity import intact
from ablate.store.results import Result
from ablate.store.store import Store

DICTIONARY = "dictionary.json"
CRF_WEIGHTS, CRF_RECORD = "weights.crfsuite", "crfsuite.json"
PREDICTIONS = "test.predictions.tsv"
DEV_PREDICTIONS = "dev/predictions.tsv"
"""In a subfolder, so that it is not among the files whose loss has a run trained again."""


def known_fault(store: Store, result: Result) -> str | None:
    """Why a run of revision 0 is wrong, as a clause."""
    if (key := result.inputs.get("transformer")) and (
        fault := encoders.fault(store.input(encoders.KIND, key))
    ):
        return fault
    layers = [result.settings.get(part, {}).get("layer") for part in ("encoder", "chars")]
    reduced = result.settings.get("train", {}).get("precision") == "bfloat16"
    if reduced and result.device.startswith("cuda") and ("bilstm" in layers or "lstm" in layers):
        return "cuDNN ran its LSTM in float16, not bfloat16, and with no loss scaling"
    return None


def damaged(store: Store, result: Result, test: str | None = None) -> Path | None:
    """The first file that is cut or gone: of the model or, with its key and its result, of a scoring."""
    run_id = result.id
    if path := damaged_model(store, run_id, result.family):
        return path
    if not test or "test" not in result.test_inputs:
        return None
    path = store.run(run_id).step(test) / PREDICTIONS
    try:
        return (
            None if path.read_bytes().count(b"\n") == _lines(store.home, result.test_inputs["test"]) else path
        )
    except FileNotFoundError:
        return path
    except RunError:  # The split is not in the store, so the file cannot be judged.
        return None


def damaged_model(store: Store, run_id: str, family: str) -> Path | None:
    folder = store.run(run_id)
    if family == "neural":
        return None if zipfile.is_zipfile(folder.weights) else folder.weights
    if family not in ("dictionary", "crfsuite"):
        return None
    path = folder.path / (DICTIONARY if family == "dictionary" else CRF_RECORD)
    try:
        record = read_json(path)
        if family == "dictionary":
            return None if "entries" in record else path
        wanted, path = record["digest"], folder.path / CRF_WEIGHTS
        # CRFsuite checks nothing that it reads, and may crash the process.
        return None if intact(path, wanted) else path
    except (FileNotFoundError, ValueError, KeyError):
        return path


def lacks_dev(store: Store, run_id: str) -> bool:
    """Whether a finished run that was scored on dev has no whole file of those predictions."""
    folder = store.run(run_id)
    try:
        key = folder.result().inputs.get("dev")
        lines = key and _lines(store.home, key)
    except (ValueError, RunError):  # Damage of this kind is reported as such.
        return False
    path = folder.path / DEV_PREDICTIONS
    return bool(key) and not (path.exists() and path.read_bytes().count(b"\n") == lines)


def check_model(store: Store, run_id: str, family: str) -> None:
    if path := damaged_model(store, run_id, family):
        raise RunError(f"{path} is missing or damaged. Run its study again, which trains it anew.")


@lru_cache
def _lines(home: Path, split: str) -> int:
    return sum(len(sentence.tokens) + 1 for sentence in read_split(Store(home), split))
