"""From a study's `command` and options to the arguments of a process. No shell ever sees them."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from ablate.errors import SettingError, suggest

_PLACEHOLDER = re.compile(r"\{\{([A-Za-z_][\w.+~@/-]*)\}\}|(?<!\$)\{([A-Za-z_][\w.+~@/-]*)\}")
_NAMES = "seed", "out", "options", "config"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OPERATOR = re.compile(r"[\d&]?[|&;<>]+\d?")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\$`]|\$(?![\w{(]))*\"""", re.S)
_SHELL = re.compile(r"\d?[|&;<>]+|\$[\w{(]\w*|[`*]|(?<![^\s=])~(?=/)")
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}
_OVERRIDE = re.compile(r"(\+*\w[\w.@/]*)=(\{(options\.[\w.+~@/-]+)\}|\{out\}[\w./-]*)")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def split(command: str | Sequence[Any]) -> list[str]:
    """The command's words, with their placeholders. Raises SettingError for what only a shell could do."""
    if isinstance(command, str):
        command = command.replace("\\\n", " ")
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise SettingError(("command",), f"{error}. Fix its quotes, or write it as a list.") from None
        syntax = _SHELL.findall(_QUOTED.sub("_", command))
    else:
        words = [_text(word) for word in command]
        syntax = [word for word in words if _OPERATOR.fullmatch(word)]
    if syntax:
        raise SettingError(
            ("command",),
            f"`{syntax[0]}` needs a shell, but the command is run without one. Move it into a script, as in "
            "`bash run.sh {seed} {options}`, or put it in single quotes if it is text. All output goes "
            "to the run's log.",
        )
    if not (program := environment(words)[1]):
        raise SettingError(
            ("command",), "it names no program. Write it as in `python train.py --seed {seed}`."
        )
    if PurePath(program[0]).name in _SHELLS:
        for flag, code in pairwise(program[1:]):
            if re.fullmatch("-[a-z]*c", flag) and placeholders([code]) - {"seed"}:
                raise SettingError(
                    ("command",),
                    f"{program[0]} would read the values in its {flag} text as code. Pass them after it, "
                    "as in `sh -c 'train \"$@\"' sh {options}`.",
                )
    return words


def environment(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The leading `NAME=value` words, and the rest."""
    words = words[1:] if len(words) > 1 and words[0] == "env" and _ASSIGNMENT.match(words[1]) else words
    count = next((i for i, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
    return dict(word.split("=", 1) for word in words[:count]), list(words[count:])


def placeholders(words: Sequence[str]) -> set[str]:
    return {match[2] for word in words for match in _PLACEHOLDER.finditer(word) if match[2]}


def check(words: Sequence[str], options: Mapping[str, Any], style: str) -> None:
    """Raise SettingError unless the command gets the seed and every option."""
    used, flat = placeholders(words), leaves(options)
    for name in sorted(used):
        if name.startswith("options."):
            _option(options, name)
        elif name not in _NAMES:
            near = suggest(name, [*_NAMES, *(f"options.{path}" for path in flat)], cutoff=0.7)
            near = f"Did you mean 'options.{name}'?" if name in flat else near
            raise SettingError(
                ("command",),
                f"{{{name}}} is not a placeholder. {near} For the text itself, write {{{{{name}}}}}.",
            )
    if "seed" not in used:
        raise SettingError(
            ("command",),
            "it has no {seed}, so every seed would be the same run. Add it, as in `--seed {seed}`.",
        )
    if any(word != "{options}" and "options" in placeholders([word]) for word in words):
        raise SettingError(
            ("command",), "{options} is several arguments. Put spaces around it, and no quotes."
        )
    if not used & {"options", "config"}:
        for path in unplaced(words, options):
            raise SettingError(
                ("options", path),
                f"the command never receives it. Add {{options}}, {{options.{path}}} or {{config}} there.",
            )
    for word in expand(words, options, style, dict.fromkeys(_NAMES, ""))[1]:
        if "\0" in word:
            raise SettingError(("options",), "no argument can hold a NUL character. Pass it in {config}.")


def expand(
    words: Sequence[str], options: Mapping[str, Any], style: str, values: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The process's own variables and its arguments. `values` has `seed`, `out` and `config`."""

    def filled(match: re.Match[str]) -> str:
        if match[1]:
            return f"{{{match[1]}}}"
        return _text(_option(options, match[2])) if "." in match[2] else values[match[2]]

    variables, rest = environment(words)
    arguments: list[str] = []
    for word in rest:
        whole = _PLACEHOLDER.fullmatch(word)
        if word == "{options}":
            for path, value in unplaced(words, options).items():
                arguments += _styled(path, value, style)
        elif whole and "." in (whole[2] or "") and _is_flat(value := _option(options, whole[2])):
            arguments += map(_text, value)
        elif style == "hydra" and (override := _OVERRIDE.fullmatch(word)):
            key, text, name = override.groups()
            value = _option(options, name) if name else _PLACEHOLDER.sub(filled, text)
            arguments.append(f"{key}={_hydra(value)}")
        else:
            arguments.append(_PLACEHOLDER.sub(filled, word))
    return {name: _PLACEHOLDER.sub(filled, text) for name, text in variables.items()}, arguments


def leaves(options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted path, sorted: the order of keys is no part of a run's id."""
    flat: dict[str, Any] = {}
    for key, value in sorted(options.items()):
        nested = value and isinstance(value, Mapping)
        flat |= leaves(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def unplaced(words: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """What {options} stands for: those that have no placeholder of their own."""
    placed = tuple(f"{name}." for name in placeholders(words) if name != "options")
    return {path: v for path, v in leaves(options).items() if not f"options.{path}.".startswith(placed)}


def left_out(words: Sequence[str], options: Mapping[str, Any], style: str) -> dict[str, Any]:
    """The options that leave no trace in what the command gets, by dotted path."""
    rest = {} if "config" in placeholders(words) else unplaced(words, options)
    return {path: value for path, value in rest.items() if not list(_styled(path, value, style))}


def _option(options: Mapping[str, Any], name: str) -> Any:
    path, flat = name.removeprefix("options."), leaves(options)
    if path in flat:
        return flat[path]
    found: Any = options
    for key in path.split("."):
        if not isinstance(found, Mapping) or key not in found:
            raise SettingError(("command",), f"{{{name}}} names no option. {suggest(path, flat)}")
        found = found[key]
    return found


def _styled(path: str, value: Any, style: str) -> Iterator[str]:
    flag = path if path.startswith("-") else f"--{path}"
    if style == "hydra":
        yield f"{path}={_hydra(value)}"
    elif value is None or (style == "flags" and value is False):
        return
    elif style == "equals":
        yield f"{flag}={_text(value)}"
    elif value is True:
        yield flag
    elif _is_flat(value):
        if any(_like_a_flag(_text(item)) for item in value):
            raise SettingError(
                ("options", path),
                "an item with a dash in front would be read as a flag. Use `style: equals` or {config}.",
            )
        yield from (flag, *map(_text, value))
    else:
        yield from [f"{flag}={text}"] if _like_a_flag(text := _text(value)) else [flag, text]


def _is_flat(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)


def _like_a_flag(text: str) -> bool:
    return text.startswith("-") and not _NUMBER.fullmatch(text)


def _text(value: Any) -> str:
    if isinstance(value, float) and value < 0:
        return format(Decimal(repr(value)), "f")  # argparse takes -1e-05 for a flag.
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def _hydra(value: Any) -> str:
    """In the grammar of Hydra's overrides, where a comma, a space or `${` has a meaning."""
    if isinstance(value, list):
        return f"[{','.join(map(_hydra, value))}]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_hydra(inner)}" for key, inner in sorted(value.items())) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(?!(true|false|null|inf|nan)$)[a-z_/][\w./-]*", value, re.I | re.A):
        return value
    return "'" + re.sub(r"(\\*)('|\Z)", _escaped, re.sub(r"(\\*)(\$\{)", _escaped, value)) + "'"


def _escaped(match: re.Match[str]) -> str:
    return match[1] * 2 + ("\\" + match[2] if match[2] else "")
