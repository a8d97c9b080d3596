"""Digests of Python files that leave out what cannot change a result: comments, docstrings and formatting."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any

from ablate.store.files import digest


class Counts(IntEnum):
    """How much of a file counts. It is the most that any file of the same program may read."""

    SYNTAX = 0
    DOCSTRINGS = 1
    TEXT = 2


_READS_DOCSTRINGS = {"__doc__", "getdoc", "get_docstring", "render_doc", "model_json_schema", "json_schema"}
_READS_DOCSTRINGS |= {"docopt", "defopt", "doctest", "pydoc", "docstring_parser", "numpydoc", "ply", "sly"}
_READS_DOCSTRINGS |= {"dspy", "instructor", "outlines", "smolagents", "pydantic_ai", "get_json_schema"}
_READS_DOCSTRINGS |= {"langchain", "langchain_core", "langgraph", "llama_index", "crewai", "function_tool"}
_READS_TEXT = {"getsource", "getsourcelines", "getsourcefile", "getcomments", "findsource", "get_source"}
_READS_TEXT |= {"getfile", "linecache", "co_filename", "co_firstlineno", "f_lineno", "code_context"}
_READS_TEXT |= {"Cython", "cython", "pyximport", "__spec__", "__loader__"}
_OPENS = {"open", "read_text", "read_bytes"}
_HELP = {"ArgumentParser", "HfArgumentParser", "OptionParser", "add_parser", "add_argument"}
_SAME_FILE = {"Path", "PurePath", "str", "abspath", "realpath", "normpath", "resolve", "absolute"}
_NOT_THE_FILE = {"parent", "parents", "dirname", "stem", "getLogger", "setup_root", "find_root"}
_DIRECTIVES = re.compile(rb"\A#!.*|^# /// .*\n(?:#.*\n)*?# ///$", re.M)
"""Comments that choose the interpreter or its packages."""
_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef
_NO_MEANING = "kind", "type_ignores", "ctx"


def forms(files: Mapping[str, bytes]) -> tuple[Counts, dict[str, str]]:
    """What counts in a program's files, and each one's digest. Any but Python's counts byte for byte."""
    counts = max((_needs(text) for name, text in files.items() if name.endswith(".py")), default=Counts.TEXT)
    return counts, {name: form(name, content, counts) for name, content in files.items()}


def form(name: str, content: bytes, counts: Counts) -> str:
    if not name.endswith(".py"):
        return digest(content)
    return _form(content.replace(b"\r\n", b"\n"), counts)


@lru_cache(maxsize=8192)
def _form(source: bytes, counts: Counts) -> str:
    if counts == Counts.TEXT or not (tree := _parsed(source)):
        return digest(source)
    try:
        return digest([[found.hex() for found in _DIRECTIVES.findall(source)], _plain(tree, counts)])
    except RecursionError:
        return digest(source)


def _parsed(source: bytes) -> ast.Module | None:
    """With type comments, which TorchScript reads. Prose that looks like one may not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, type_comments=True)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _plain(node: Any, counts: Counts) -> Any:
    """Not `ast.dump`, whose text differs between versions of Python, as do a node's empty fields."""
    if isinstance(node, list):
        return [_plain(item, counts) for item in node]
    if isinstance(node, ast.Constant):
        return [type(node.value).__name__, hex(node.value) if type(node.value) is int else ascii(node.value)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: value for name, value in ast.iter_fields(node) if name not in _NO_MEANING}
    if isinstance(node, ast.JoinedStr):
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    if counts == Counts.SYNTAX and isinstance(fields.get("body"), list):
        # A string on its own is a docstring, or serves as a comment. Either may stand in place of `pass`.
        idle = (ast.Pass,) if isinstance(node, _DOCUMENTED) else ()
        fields["body"] = [line for line in fields["body"] if not (_is_text(line) or isinstance(line, idle))]
    filled = {name: _plain(value, counts) for name, value in fields.items() if value not in (None, [])}
    return {"": type(node).__name__, **filled}


def _is_text(line: ast.AST) -> bool:
    return (
        isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant) and type(line.value.value) is str
    )


@lru_cache(maxsize=8192)
def _needs(source: bytes) -> Counts:
    """What this file may read of itself or of another. In doubt, more."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return Counts.TEXT
    above = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    words = {word for node in above if not _is_help(node, above) for word in _words(node, above[node])}
    own_file = any(_names_own_file(node) and not _leads_away(node, above) for node in above)
    if own_file or words & _READS_TEXT or (words & _OPENS and any(word.endswith(".py") for word in words)):
        return Counts.TEXT
    return Counts.DOCSTRINGS if words & _READS_DOCSTRINGS else Counts.SYNTAX


def _words(node: ast.AST, parent: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=word) | ast.Attribute(attr=word):
            yield word
        case ast.alias(name=str(dotted)) | ast.ImportFrom(module=str(dotted)):
            yield from dotted.split(".")
        case ast.Constant(value=str(text)) if not _is_text(parent) and len(text.split()) == 1:
            yield text


def _is_help(node: ast.AST, above: Mapping[ast.AST, ast.AST]) -> bool:
    """As in `ArgumentParser(description=__doc__)`."""
    keyword = above[node]
    shown = isinstance(keyword, ast.keyword) and keyword.arg in ("description", "epilog", "usage", "help")
    return shown and _called(above[keyword]) in _HELP


def _names_own_file(node: ast.AST) -> bool:
    match node:
        case ast.Name(id="__file__") | ast.Attribute(attr="__file__") | ast.Constant(value="__file__"):
            return True
        case ast.Subscript(ast.Name(id="argv") | ast.Attribute(attr="argv"), ast.Constant(value=0)):
            return True
    return False


def _leads_away(node: ast.AST, above: Mapping[ast.AST, ast.AST]) -> bool:
    """Whether a file's path serves only to find its folder, as in `Path(__file__).resolve().parent`."""
    while (word := _called(node := above[node]) or getattr(node, "attr", None)) in _SAME_FILE:
        pass
    return word in _NOT_THE_FILE or word == "with_name"


def _called(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None
