"""A study written back into a file."""

import io
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ablate.errors import InputError
from ablate.store.files import set_aside, write_bytes
from ablate.study.design import Design
from ablate.study.file.loading import RECIPE, RECIPE_NOTE, is_recipe


def as_yaml(data: Mapping[str, Any], comment: str) -> bytes:
    writer, stream = YAML(typ="safe", pure=True), io.BytesIO()
    writer.default_flow_style, writer.width = None, 110
    writer.representer.sort_base_mapping_type_on_output = False
    writer.representer.ignore_aliases = lambda _: True
    writer.dump(dict(data), stream)
    return f"# {comment}\n".encode() + stream.getvalue()


def with_texts(value: Any, change: Callable[[str, str], str], path: str = "") -> Any:
    """A copy in which each text is `change(its dotted path, the text)`. A list's items share its path."""
    if isinstance(value, Mapping):
        return {key: with_texts(item, change, f"{path}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(item, change, path) for item in value]
    return change(path, value) if isinstance(value, str) else value


def write_recipe(design: Design, folder: Path) -> None:
    """Into a report's folder, for a study that has no file. A file of the user's is set aside."""
    study, path = design.study, folder / RECIPE

    def relative(place: str, text: str) -> str:
        # A script's paths enter its runs' ids as they are written.
        if design.task.launches or not re.search(r"(^|:)[/~]", text):
            return text
        with suppress(InputError, OSError, ValueError):
            for one in design.task.named(place, text):
                text = text.replace(one.written, f"{_path_to(one.root, study.folder)}/{one.rest}")
        return text

    data = with_texts({key: value for key, value in study.data.items() if key != "folder"}, relative)
    content = as_yaml({"folder": _path_to(study.folder, folder), **shareable(data)}, RECIPE_NOTE)
    if os.path.lexists(path) and not is_recipe(path):
        set_aside(path, "was not written by ablate")
    if not path.exists() or path.read_bytes() != content:
        write_bytes(path, content)


def shareable(data: dict[str, Any]) -> dict[str, Any]:
    """Less the W&B account. Whoever runs it sends nothing there unasked."""
    off = str(data.get("wandb", {}).get("mode")).lower() == "disabled"
    return {key: value for key, value in data.items() if key != "wandb"} | (
        {"wandb": {"mode": "disabled"}} if off else {}
    )


def _path_to(path: Path, start: Path) -> str:
    same_drive = path.anchor == start.anchor
    return Path(os.path.relpath(path.resolve(), start.resolve()) if same_drive else path).as_posix()
