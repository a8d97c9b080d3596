"""A data module as the store keeps it: its code, its arguments and the files that it reads."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ablate.custom.settings import ModuleEntry
from ablate.errors import InputError, SettingError, about, suggest
from ablate.store.files import committing, digest, file_digest
from ablate.store.integrity import intact, lost
from ablate.store.manifest import Dataset
from ablate.store.store import Store
from ablate.study.file.schema import validate
from ablate.usercode import modules

KIND = "data-modules"


class DataModule(BaseModel):
    """Its bytes enter run ids."""

    format: int = 1
    module: str
    code: str
    options: dict[str, Any]
    files: dict[str, tuple[str, str]]
    """By argument: the digest and the base name."""

    def arguments(self, store: Store) -> dict[str, Any]:
        paths = {argument: store.input("files", key) / name for argument, (key, name) in self.files.items()}
        for path in paths.values():
            if not path.exists():
                raise lost(path)
        return self.options | {argument: str(path) for argument, path in paths.items()}


def read(store: Store, key: str) -> DataModule:
    return DataModule.model_validate_json(store.get(KIND, key))


def load(entries: Sequence[Any], folder: Path, store: Store) -> list[Dataset]:
    """Runs none of the user's code."""
    if not entries:
        raise SettingError((), "the study has none. Name a LightningDataModule, as in [my_data:Digits].")
    datasets: dict[str, Dataset] = {}
    for index, written in enumerate(entries):
        entry = validate(ModuleEntry, {"module": written} if isinstance(written, str) else written, (index,))
        with about(index, "module"):
            code = modules.snapshot(store, folder, entry.module, entry.options)
            module = modules.plain(entry.module)
        files = {}
        for argument, source in sorted(entry.files.items()):
            with about(index, "files", argument):
                if argument in entry.options:
                    raise InputError("this argument is in `options` too. Remove one.")
                files[argument] = _copy(store, Path(os.path.abspath(folder / Path(source).expanduser())))
        stored = DataModule(module=module, code=code, options=_sorted(entry.options), files=files)
        key = store.put(KIND, stored.model_dump_json().encode())
        if (name := entry.name or module.partition(":")[2]) in datasets:
            raise SettingError((index,), f"another dataset is called '{name}' too. Give each a `name`.")
        datasets[name] = Dataset(
            name=name,
            folds=[dict.fromkeys(("train", "dev", "test"), key)],
            files={base: file_key for file_key, base in files.values()},
            notes=[f"{module} makes the splits. Their digest is that of its code, options and files."],
        )
    return list(datasets.values())


def _sorted(value: Any) -> Any:
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


def _copy(store: Store, source: Path) -> tuple[str, str]:
    if not (source.is_file() or source.is_dir()):
        near = suggest(source.name, [path.name for path in source.parent.glob("*")])
        raise InputError(f"there is no {source}. {near if near.startswith('Did') else 'Check the path.'}")
    if store.home.resolve().is_relative_to(source.resolve()):
        raise InputError(
            f"{source} holds the store, which cannot be copied into itself. Name a folder in it."
        )
    key = digest([source.name, contents := _contents(source)])
    copy = store.input("files", key) / source.name
    # Only the files that were copied are compared: a data module may keep a cache beside them.
    for name, content in contents.items():
        if not intact(copy / name, content):
            with committing(copy / name) as draft:
                shutil.copyfile(source / name, draft)
    return key, source.name


def _contents(source: Path) -> dict[str, str]:
    """The digest of each file, by its path from `source`. Hidden files, such as `.DS_Store`, stay out."""
    if source.is_file():
        return {"": file_digest(source)}
    contents = {}
    for parent, folders, names in os.walk(source, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            contents[path.relative_to(source).as_posix()] = file_digest(path)
    if not contents:
        raise InputError(f"{source} holds no files. Check the path.")
    return contents
