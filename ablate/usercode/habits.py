"""Find, without running it, what in a user's stored code and options revision 0 trained or scored wrongly."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ablate.store.results import Job
from ablate.store.store import Store
from ablate.study import paths
from ablate.usercode import modules

HOOKS = "what its checkpoint hooks save was not restored"
AVERAGING = "its averaged weights were not the ones that were scored"
STATE = "the state of its data module or callback was not restored"
GENERATOR = "it drew from a module-level random generator that earlier runs had used"

_AVERAGERS = {"WeightAveraging", "EMAWeightAveraging", "StochasticWeightAveraging"}
_GENERATORS = {"default_rng", "RandomState", "Generator", "Random"}
_INSTANTIATORS = {"instantiate", "instantiate_class"}
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda

Definitions = dict[str, list[ast.AST]]


def in_arguments(store: Store, job: Job) -> str | None:
    """For any task: an option that the job's id lacks, or a generator in a layer of the user's."""
    for path in _outside_id(job.settings, job):
        return f"it was trained with `{path}: {{}}`, and stored as a run without it"
    for role, code in job.inputs.items():
        layer = job.settings.get(role.removesuffix("_code"), {}) if role.endswith("_code") else {}
        if layer and GENERATOR in of(store, code, layer["layer"]):
            return GENERATOR
    return None


def shared_id(store: Store, job: Job) -> str | None:
    """Whether a variant with other options had this id. A checkpoint does not say which of them wrote it."""
    for folder in filter(Path.is_dir, store.studies.glob("[!.]*")):
        for manifest in store.manifests(folder.name):
            users = {ref.variant for ref in manifest.uses if ref.id == job.id}
            for variant in manifest.variants:
                if variant.name in users and _outside_id(variant.settings, job):
                    return f"the variant '{variant.name}' had the same id with other options"
    return None


def _outside_id(settings: dict[str, Any], job: Job) -> list[str]:
    return [path for path in paths.empty(settings) if path not in job.changed]


def of(store: Store, digest: str, name: str) -> list[str]:
    """Clauses on the class `module:Class` and all that it names, in turn. Other classes do not count."""
    folder = store.input(modules.KIND, digest)
    return _habits(folder, name.rpartition(":")[2].partition(".")[0]) if folder.is_dir() else []


class Instantiating(NamedTuple):
    """How a class turns mappings into objects itself. It must go on getting those mappings."""

    at_all: bool
    names: frozenset[str]
    """Those that stand in its calls of an `instantiate`."""


def instantiating(store: Store, digest: str, name: str) -> Instantiating:
    return _instantiating(store.input(modules.KIND, digest), name.rpartition(":")[2].partition(".")[0])


@lru_cache(maxsize=1024)
def _instantiating(folder: Path, start: str) -> Instantiating:
    names, nodes = _reached(_definitions(folder), start)
    words = names | {node.value for node in nodes if isinstance(node, ast.Constant)}
    calls = [n for n in nodes if isinstance(n, ast.Call) and not _INSTANTIATORS.isdisjoint(_names(n.func))]
    # The mapping is Hydra's first argument and Lightning's last. The others may be objects.
    given = [
        part
        for call in calls
        for part in (call.args[1:] if "instantiate_class" in _names(call.func) else call.args[:1])
        or [keyword.value for keyword in call.keywords]
    ]
    at_all = not words.isdisjoint({*_INSTANTIATORS, "_target_", "class_path", "hydra"})
    return Instantiating(at_all, frozenset(name for part in given for name in _names(part)))


def _reached(defined: Definitions, start: str) -> tuple[set[str], list[ast.AST]]:
    """The names that a definition leads to, in turn, and all nodes of their definitions."""
    names, waiting = set(), [start]
    while waiting:
        if (name := waiting.pop()) not in names:
            names.add(name)
            waiting += [inner for node in defined.get(name, []) for inner in _names(node)]
    return names, [inner for name in names for node in defined.get(name, []) for inner in ast.walk(node)]


@lru_cache(maxsize=1024)
def _habits(folder: Path, start: str) -> list[str]:
    names, nodes = _reached(defined := _definitions(folder), start)
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    methods = {node.name for cls in classes for node in cls.body if isinstance(node, ast.FunctionDef)}
    functions = [node for node in nodes if isinstance(node, _FUNCTIONS)]
    # Made once in a process and drawn from after the import: globals, class attributes and default arguments.
    lasting = [
        *(node for function in functions for name in _names(function) for node in defined.get(name, [])),
        *(node.value for cls in classes for node in cls.body if isinstance(node, ast.Assign | ast.AnnAssign)),
        *(node for function in functions for node in (*function.args.defaults, *function.args.kw_defaults)),
    ]
    found = {
        HOOKS: methods & {"on_save_checkpoint", "on_load_checkpoint"},
        AVERAGING: names & _AVERAGERS,
        STATE: methods >= {"state_dict", "load_state_dict"},
        GENERATOR: any(_is_generator(node, defined) for node in lasting),
    }
    return [clause for clause, has in found.items() if has]


def _definitions(folder: Path) -> Definitions:
    """What each global name stands for, in any file. Mixing two files' names errs on the safe side."""
    defined: Definitions = {}
    for file in folder.rglob("*.py"):
        try:
            waiting: list[ast.AST] = [ast.parse(file.read_bytes())]
        except (SyntaxError, ValueError):  # A damaged copy, which the next `run` replaces.
            continue
        while waiting:
            match node := waiting.pop():
                case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                    defined.setdefault(node.name, []).append(node)
                case ast.alias(name=name, asname=str(alias)):
                    defined.setdefault(alias, []).append(ast.Name(name.rpartition(".")[2]))
                case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                        for name in _names(target):
                            defined.setdefault(name, []).append(value)
                case _:
                    waiting += ast.iter_child_nodes(node)
    return defined


def _names(node: ast.AST) -> Iterator[str]:
    for inner in ast.walk(node):
        match inner:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                yield name


def _is_generator(node: ast.AST | None, defined: Definitions, depth: int = 0) -> bool:
    """Whether an expression's value is, or holds, a generator. What was drawn from one is plain data."""
    parts: list[ast.AST] = []
    match node:
        case ast.Call(func=ast.Attribute(attr="manual_seed", value=seeded)):
            parts = [seeded]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            aliases = {alias.id for alias in defined.get(name, []) if isinstance(alias, ast.Name)}
            return bool({name, *aliases} & _GENERATORS)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            parts = defined.get(name, [])
        case ast.Tuple() | ast.List() | ast.Dict():
            parts = list(ast.iter_child_nodes(node))
    return depth < 5 and any(_is_generator(part, defined, depth + 1) for part in parts)
