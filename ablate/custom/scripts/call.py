"""The program that calls a study's `function`. It is run by its path, and imports nothing of ablate."""

import importlib
import inspect
import json
import sys
import traceback
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any


def main(order: str) -> None:
    """`order` is a JSON file. What the function returns or yields goes to the file `results` in it."""
    with open(order, encoding="utf-8") as stream:
        call = json.load(stream)
    # A function that parses the command line must find it empty.
    sys.path[:], sys.argv[:] = call["path"], [call["module"]]
    function: Any = reduce(getattr, call["function"].split("."), importlib.import_module(call["module"]))
    out = inspect.signature(function).parameters.get("out")
    given = {"out": call["out"]} if out and out.default is out.empty else {}
    returned = function(seed=call["seed"], **given | call["options"])
    with open(call["results"], "w", encoding="utf-8", buffering=1) as results:
        for values in _each(returned):
            if not isinstance(values, Mapping):
                found = "None" if values is None else f"a {type(values).__name__}"
                sys.exit(f"{call['function']} gave {found}, but must return a dictionary of its scores.")
            print(json.dumps(_plain(values)), file=results)


def _each(returned: Any) -> Iterator[Any]:
    if not isinstance(returned, Iterator):
        yield returned
    elif (last := (yield from returned)) is not None:  # type: ignore[func-returns-value]
        yield last


def _plain(value: Any) -> Any:
    """Arrays and tensors become lists and numbers. What is no number, such as a model, is left out."""
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return value if isinstance(value, int | float | str) else None


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename == __file__:
            trace = trace.tb_next
        traceback.print_exception(error.with_traceback(trace))
        sys.exit(1)
