"""What a source file says of other modules and files. None of it is run."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

_IMPORTERS = {"import_module", "__import__", "iter_modules", "walk_packages"}
_OWN_NAME = {"__name__", "__package__", "__path__", "__file__", "__spec__"}
_BESIDE = re.compile(rb"__file__|__path__|importlib[._]resources|import resources|pkg_resources|get_data\(")


@dataclass
class Mentions:
    imports: list[str] = field(default_factory=list)
    """By statement, or by a call with a literal name."""
    packages: list[str] = field(default_factory=list)
    """Those of which it may import any module, as with `import_module(f"models.{name}")`."""
    computes_names: bool = False
    """It imports by a name that could be anything."""
    reads_beside: bool = False
    """It looks for files from its own place."""
    strings: set[str] = field(default_factory=set)
    defines: set[str] = field(default_factory=set)
    """The classes and functions that it defines or takes from other modules."""


@lru_cache(maxsize=5000)
def read(source: bytes, file: str, package: str) -> Mentions:
    """`package` is what the file's relative imports start from. Raises SyntaxError."""
    tree, found = ast.parse(source, file), Mentions(reads_beside=bool(_BESIDE.search(source)))
    found.defines = {node.name for node in tree.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                found.imports += [alias.name for alias in node.names]
            case ast.ImportFrom():
                base = _absolute("." * node.level + (node.module or ""), package)
                names = (f"{base}.{alias.name}".lstrip(".") for alias in node.names if alias.name != "*")
                found.imports += filter(None, [base, *names])
                found.defines.update(alias.asname or alias.name for alias in node.names)
            case ast.Constant(value=str(text)) if len(text) < 256:
                found.strings.add(text)
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)) if called in _IMPORTERS:
                _call(node, package, found)
    return found


def _call(call: ast.Call, package: str, found: Mentions) -> None:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    match arguments:
        case [_, ast.Constant(value=str(anchor)), *_] if anchor:
            package = anchor.strip(".")
    match arguments:
        case [ast.Constant(value=str(name)), *_]:
            found.imports.append(_absolute(name, package))
        case [ast.Attribute(value=ast.Name(id=listed), attr="__path__"), *_]:
            found.packages += [name for name in found.imports if name.rpartition(".")[2] == listed]
        case [first, *_] if "." in (start := next(_start(first), "")):
            found.packages.append(_absolute(start[: start.rindex(".") + 1], package))
        case _ if any(getattr(n, "id", "") in _OWN_NAME for part in arguments for n in ast.walk(part)):
            found.packages.append(package)
        case _:
            found.computes_names = True


def _start(node: ast.AST) -> Iterator[str]:
    """The literal text that a computed string begins with."""
    match node:
        case ast.Constant(value=str(text)):
            yield re.split("[{%]", text)[0]
        case ast.JoinedStr(values=[first, *_]) | ast.BinOp(left=first):
            yield from _start(first)
        case ast.Call(func=ast.Attribute(value=first, attr="format")):
            yield from _start(first)


def _absolute(name: str, package: str) -> str:
    level = len(name) - len(name.lstrip("."))
    parts = package.split(".") if package and level else []
    return ".".join([*parts[: len(parts) + 1 - level], *filter(None, [name.strip(".")])])
