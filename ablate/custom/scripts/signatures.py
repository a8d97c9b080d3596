"""What a script's source shows of the options that it takes. None of it is run."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ablate.errors import SettingError, suggest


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


def check_left_out(files: Iterable[Path], options: Mapping[str, Any]) -> None:
    """`style: flags` says false by leaving the flag out. Raise SettingError where that would mean true."""
    if not (off := [path for path, value in options.items() if value is False]):
        return
    for file in files:
        for flag in _on_by_default(file.read_bytes()) if file.suffix == ".py" else ():
            for path in off:
                if flag.lstrip("-") == path.lstrip("-"):
                    raise SettingError(
                        ("options", path),
                        f"false leaves {flag} out, and {file.name} then takes it as true. If the flag takes "
                        f'a value, write "false" in quotes or use `style: equals`. If --no-{path} switches '
                        f"it off, set `no-{path}: true` instead.",
                    )


@lru_cache(maxsize=1000)
def _on_by_default(source: bytes) -> list[str]:
    """The flags of argparse or click, and the fields of a dataclass, whose default is true."""
    flags = []
    for node in ast.walk(_tree(source)) if b"True" in source else ():
        match node:
            case ast.Call(func=ast.Attribute(attr="add_argument" | "option")) if _true_default(node):
                flags += [
                    a.value.split("/")[0]
                    for a in node.args
                    if isinstance(a, ast.Constant) and isinstance(a.value, str)
                ]
            case ast.ClassDef() if b"ArgumentParser" in source or b"tyro" in source:
                fields = [
                    line
                    for line in node.body
                    if isinstance(line, ast.AnnAssign) and _true_default(line.value)
                ]
                flags += [f"--{ast.unparse(line.target)}" for line in fields]
    return flags


def _true_default(node: ast.expr | None) -> bool:
    if isinstance(node, ast.Call):
        said = {keyword.arg: keyword.value for keyword in node.keywords}
        return (
            _true_default(said.get("default")) and getattr(said.get("action"), "value", "") != "store_false"
        )
    return isinstance(node, ast.Constant) and node.value is True


def _tree(source: bytes) -> ast.Module:
    with suppress(SyntaxError, ValueError):
        return ast.parse(source)
    return ast.Module([], [])
