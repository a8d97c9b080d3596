"""Turn a LightningCLI config into a study. The user's code is read, and never run."""

import ast
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ablate.custom.lightning import objects, trainer
from ablate.errors import InputError
from ablate.study.file.yaml_file import read_yaml
from ablate.usercode import locations, sources

SEEDS = 5
_DEFAULTS = {
    "max_steps": -1,
    "check_val_every_n_epoch": 1,
    "accumulate_grad_batches": 1,
    "inference_mode": True,
    "use_distributed_sampler": True,
    "detect_anomaly": False,
    "reload_dataloaders_every_n_epochs": 0,
    "enable_autolog_hparams": True,
}
"""What `--print_config` shows of a Trainer that was told nothing, other than nulls."""
_PARTS = {"model": ("LightningModule", "model_class"), "data": ("LightningDataModule", "datamodule_class")}
_KNOWN = ("model", "data", "trainer", "optimizer", "lr_scheduler", "seed_everything")
_VARIANTS = "variants:\n  base: {}\n  # other: {options.NAME: VALUE, against: base}\n"
_LOWER_IS_BETTER = re.compile(
    "loss|err|mse|mae|nll|perplexity|ppl|(?<![a-z])(wer|cer|fid)(?![a-z])", re.IGNORECASE
)
_VALIDATION = re.compile(r"(?:val|valid|validation|dev)[_/](.+)")


def study_text(file: Path, folder: Path) -> tuple[str, list[str]]:
    """The study, as it must stand in `folder`, and sentences on what was guessed or left out."""
    config = _read(file)
    notes: list[str] = []
    # The script is run from its project's folder, which often holds a folder of configs.
    roots = list(dict.fromkeys([file.absolute().parent, Path.cwd(), *file.absolute().parents[1:3]]))
    if not isinstance(config.get("data"), dict | str) and not _from_script(roots, "data"):
        raise InputError(f"{file} has no `data`. A study needs the loaders in a LightningDataModule.")
    (module, options, code), (data, data_options, _) = (
        _part(file, config, key, roots, folder) for key in _PARTS
    )
    settings = dict(_trainer(config.get("trainer") or {}, notes))
    if settings.get("max_epochs") is None and "max_steps" not in settings:
        settings["max_epochs"] = 1000
        notes.append("The config sets no limit, so max_epochs is Lightning's 1000.")
    metric = _metric(settings, code, notes)
    base: dict[str, Any] = {
        "module": module,
        "options": options,
        "metric": metric,
        "train": {"patience": None},
    }
    base |= {"trainer": settings} | {key: config.get(key) for key in ("optimizer", "lr_scheduler")}
    for key in "optimizer", "lr_scheduler":
        base[key] = {"class_path": base[key]} if isinstance(base[key], str) else base[key]
    files = {}
    for name, value in data_options.items():
        found = [
            root / value
            for root in roots
            if isinstance(value, str) and value and os.path.exists(root / value)
        ]
        if found and found[0].is_file():
            files[name] = _relative(found[0], folder)
        elif found:
            notes.append(
                f"Move `{name}` to the dataset's `files` if a change to that folder should make new runs."
            )
    first = config.get("seed_everything")
    study: dict[str, Any] = {
        "datasets": [{"module": data} | ({"files": files} if files else {})],
        "seeds": list(range(first, first + SEEDS)) if type(first) is int else SEEDS,
        "base": base | {"data": {name: value for name, value in data_options.items() if name not in files}},
    }
    study["base"] = {key: value for key, value in study["base"].items() if value}
    if code and not re.search(r"\btest_step\b", code):
        study["evaluate"] = "dev"
        notes.append("The module has no test_step, so the study has `evaluate: dev`.")
    if unknown := [key for key, value in config.items() if key not in _KNOWN and value is not None]:
        notes.append(f"Left out, since a study has no such key: {', '.join(unknown)}.")
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = None, False  # type: ignore[assignment]
    yaml.dump(study, text := io.StringIO())
    if "${" in text.getvalue():
        notes.append("A study does not interpolate: write out each value that has ${...} in it.")
    return text.getvalue() + _VARIANTS, notes


def _read(file: Path) -> dict[str, Any]:
    config = read_yaml(file)[0]
    if isinstance(config, dict) and isinstance(config.get("fit"), dict):
        config = config["fit"]
    if not isinstance(config, dict) or not any(key.partition(".")[0] in _KNOWN[:3] for key in config):
        raise InputError(f"{file}: expected a LightningCLI config, with `model:`, `data:` and `trainer:`.")
    for key, value in config.items():
        if isinstance(value, str) and value.endswith((".yaml", ".yml")):  # A part may have a file of its own.
            config[key] = read_yaml(file.parent / value)[0]
    for key in [key for key in config if "." in key]:
        *above, last = key.split(".")
        holder = config
        for step in above:
            if not isinstance(holder.get(step), dict):
                holder[step] = {}
            holder = holder[step]
        holder[last] = config.pop(key)
    if not isinstance(config.get("trainer") or {}, dict):
        raise InputError(f"{file}: `trainer` is {config['trainer']!r}, but expected keys and values.")
    return config


def _part(
    file: Path, config: dict[str, Any], key: str, roots: list[Path], folder: Path
) -> tuple[str, dict[str, Any], str]:
    """Its class as a study names it, its arguments, and the source of its own files."""
    written = config.get(key) or {}
    written = {"class_path": written} if isinstance(written, str) else written
    if not isinstance(written, dict):
        raise InputError(f"{file}: `{key}` is {written!r}, but expected keys and values.")
    stated = objects.named(written)
    arguments = objects.arguments_of(written) if stated or "init_args" in written else written
    path = stated.removeprefix("__main__.") if stated else _from_script(roots, key)
    if not path or "." not in path:
        found = list(dict.fromkeys(_classes(roots, path, _PARTS[key][0])))
        if len(found) != 1:
            seen = f" Choose from: {', '.join(found)}." if found else ""
            raise InputError(
                f"{file}: cannot tell which class `{key}` is for. Add `class_path: MODULE.CLASS` to it, and "
                f"put its arguments under `init_args`.{seen}"
            )
        path = found[0]
    module, _, cls = path.rpartition(".")
    stem = module.replace(".", "/")
    places = (place for root in roots for place in (root, root / "src"))
    root = next(
        (at for at in places if (at / f"{stem}.py").is_file() or (at / stem / "__init__.py").is_file()), None
    )
    name = f"{module}:{cls}"
    if not root and not locations.find(module.partition(".")[0]):
        raise InputError(
            f"{file}: `{key}` names {path}, but there is no {stem}.py. Run this in the project's folder."
        )
    code = sources.gather(root or folder, name, frozenset(), Path.read_bytes, folder)
    text = b"\n".join(source for name, source in code.files.items() if name.endswith(".py")).decode(
        errors="replace"
    )
    return (f"{_relative(root, folder)}/{name}" if root else name), arguments, text


def _scripts(roots: list[Path], *patterns: str) -> Iterator[tuple[str, ast.Module]]:
    """The modules in the first two folders, or else in the one above the config, with their names."""
    for root in roots[:3]:
        for path in sorted(path for pattern in patterns for path in root.glob(pattern)):
            parts = path.relative_to(root).with_suffix("").parts
            if all(part.isidentifier() for part in parts) and b"Lightning" in (source := path.read_bytes()):
                try:
                    yield ".".join(parts), ast.parse(source)
                except SyntaxError:
                    continue


def _from_script(roots: list[Path], key: str) -> str | None:
    """The class that the nearest script gives to LightningCLI."""
    for module, tree in _scripts(roots, "*.py"):
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            if not ast.unparse(call.func).endswith("CLI"):
                continue
            given = call.args[list(_PARTS).index(key) :][:1]
            given += [keyword.value for keyword in call.keywords if keyword.arg == _PARTS[key][1]]
            if given and re.fullmatch(r"[\w.]+", name := ast.unparse(given[0])) and name != "None":
                return _imported(name, module, tree)
    return None


def _imported(name: str, module: str, tree: ast.Module) -> str:
    first, dot, rest = name.partition(".")
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else []:
            if (alias.asname or alias.name) == first:
                above = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                return f"{above}{alias.name}{dot}{rest}"
    return name if dot else f"{module}.{name}"


def _classes(roots: list[Path], name: str | None, kind: str) -> Iterator[str]:
    """Those of this name or, given none, of this kind."""
    seen = set()
    for module, tree in _scripts(roots, "*.py", "*/*.py"):
        for cls in (node for node in tree.body if isinstance(node, ast.ClassDef)):
            fits = cls.name == name if name else any(ast.unparse(base).endswith(kind) for base in cls.bases)
            if fits and (source := ast.dump(cls)) not in seen:  # One file may lie under two of the folders.
                seen.add(source)
                yield f"{module}.{cls.name}"


def _trainer(written: dict[str, Any], notes: list[str]) -> Iterator[tuple[str, Any]]:
    for name, value in written.items():
        if name in trainer.OWNED:
            if value is not None and value not in trainer.OWNED[name][0]:
                notes.append(f"Left out trainer.{name}: {trainer.OWNED[name][1]}.")
        elif value != _DEFAULTS.get(name) and (value is not None or name == "check_val_every_n_epoch"):
            yield name, value


def _metric(settings: dict[str, Any], code: str, notes: list[str]) -> dict[str, str]:
    """What the config's callbacks watch or, failing that, the first that the module logs in validation."""
    watching = [
        (not str(objects.named(callback)).endswith("Checkpoint"), objects.arguments_of(callback))
        for callback in objects.within(settings.get("callbacks"))
    ]
    watched = [given for _, given in sorted(watching, key=lambda pair: pair[0]) if given.get("monitor")]
    literals = re.findall(r"""["']([\w/@.-]+)["']""", code)
    if watched:
        dev, direction = watched[0]["monitor"], watched[0].get("mode") or "min"
    else:
        logged = re.findall(r"""\.log\(\s*["']([^"']+)["']""", code)
        logged += [f"val{ending}" for ending in re.findall(r"""["']\{\w+\}([_/]\w+)["']""", code)]
        logged += re.findall(r"""["'](val[_/]\w+)["']:""", code)  # The keys of a `log_dict`.
        unvalidated = logged[:1] if "validation_step" not in code else []
        dev = next(filter(_VALIDATION.fullmatch, logged), next(iter(unvalidated), "val_loss"))
        direction = "min" if _LOWER_IS_BETTER.search(dev) else "max"
        notes.append(
            f"No callback names a metric, so the study takes the {direction} of {dev}. Check `metric`."
        )
    name = match[1] if (match := _VALIDATION.fullmatch(dev)) else dev
    tests = [f"test{dev[-len(name) - 1] if match else '_'}{name}", f"test_{name}", f"test/{name}"]
    test = next((key for key in tests if key in literals), tests[0])
    metric = {"name": name.replace("/", "_"), "direction": direction, "dev": dev, "test": test}
    usual = {"dev": f"val_{metric['name']}", "test": f"test_{metric['name']}"}
    return {key: value for key, value in metric.items() if usual.get(key) != value}


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder.absolute())).as_posix()
