"""What a script's source shows of the options that it takes. None of it is run."""

import ast
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ablate.errors import SettingError, suggest

_OFF = "false", "none", "0", "no", "off"


class Flag(NamedTuple):
    default: Any
    by_bool: bool = False
    """argparse hands its text to `bool`."""


def check_function(file: Path, name: str, options: Mapping[str, Any]) -> None:
    """Raise SettingError if the function cannot be called so. A decorated or imported one is not judged."""
    tree = _tree(file.read_bytes())
    top = name.partition(".")[0]
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    bound = {getattr(node, key, None) for node in ast.walk(tree) for key in ("name", "asname", "id")}
    if tree.body and not bound & {top, "*", "__getattr__"}:
        raise SettingError(("function",), f"{file.name} has no function '{top}'. {suggest(top, functions)}")
    if not (function := functions.get(name)) or function.decorator_list:
        return
    takes = function.args
    named = [argument.arg for argument in (*takes.args, *takes.kwonlyargs)]
    if "seed" not in named and not takes.kwarg:
        raise SettingError(("function",), f"{name} has no argument 'seed'. Add it, and seed the run with it.")
    for option in options:
        if option not in named and not takes.kwarg:
            near = suggest(option, [known for known in named if known != "seed"])
            raise SettingError(("options", option), f"{name} takes no such argument. {near}")
    needed = takes.args[: len(takes.args) - len(takes.defaults)]
    needed += [arg for arg, default in zip(takes.kwonlyargs, takes.kw_defaults, strict=True) if not default]
    for argument in needed:
        if argument.arg not in ("seed", "out", *options):
            raise SettingError(("options", argument.arg), f"{name} needs this argument. Add it.")


def check_flags(files: Iterable[Path], options: Mapping[str, Any], left_out: Mapping[str, Any]) -> None:
    """Raise SettingError where the script would take an option that says off for on.

    Both are by dotted path. `left_out` are the options that give no argument.
    """
    off = {path: value for path, value in options.items() if str(value).lower() in _OFF}
    for file in files if off else ():
        flags = _flags(file.read_bytes()) if file.suffix == ".py" else {}
        for path, value in off.items():
            if not (flag := flags.get(name := path.lstrip("-"))):
                continue
            if flag.by_bool and (path not in left_out or flag.default):
                problem = (
                    f"{file.name} reads --{name} with type=bool, which takes any text as true, even "
                    f'"false". Write "" here, or have it use action=argparse.BooleanOptionalAction.'
                )
            elif path in left_out and flag.default is True:
                problem = (
                    f"{json.dumps(value)} leaves --{name} out, and {file.name} then takes it as true. If the "
                    f'flag takes a value, write "false" in quotes or use `style: equals`. If --no-{name} '
                    f"switches it off, set `no-{name}: true` instead."
                )
            elif path in left_out and flag.default:
                problem = (
                    f"{json.dumps(value)} leaves --{name} out, and {file.name} then takes its default, "
                    f"{flag.default!r}. Write the value that it should get."
                )
            else:
                continue
            raise SettingError(("options", path), problem)


@lru_cache(maxsize=1000)
def _flags(source: bytes) -> dict[str, Flag]:
    """Those of argparse or click, and the fields of a dataclass, by their names without dashes."""
    flags = {}
    for node in ast.walk(_tree(source)):
        match node:
            case ast.Call(func=ast.Attribute(attr="add_argument" | "option" as adds)):
                by_bool = adds == "add_argument" and getattr(_keyword(node, "type"), "id", "") == "bool"
                for name in node.args:
                    if isinstance(name, ast.Constant) and isinstance(name.value, str):
                        flags[name.value.split("/")[0].lstrip("-")] = Flag(_default(node), by_bool)
            case ast.ClassDef() if b"ArgumentParser" in source or b"tyro" in source:
                for line in node.body:
                    if isinstance(line, ast.AnnAssign) and _default(line.value):
                        flags.setdefault(ast.unparse(line.target), Flag(_default(line.value)))
    return flags


def _default(node: ast.expr | None) -> Any:
    """None unless it is a literal."""
    if isinstance(node, ast.Call):
        inverted = getattr(_keyword(node, "action"), "value", "") == "store_false"
        return None if inverted else _default(_keyword(node, "default"))
    return node.value if isinstance(node, ast.Constant) else None


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def _tree(source: bytes) -> ast.Module:
    with suppress(SyntaxError, ValueError):
        return ast.parse(source)
    return ast.Module([], [])
