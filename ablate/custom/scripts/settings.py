"""The settings of a study of a command or a function."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ablate.custom.settings import Arguments, Measure
from ablate.study.file.schema import AnyCase, Listed, Schema, Text

STDOUT = "stdout"


def _in_out(source: str) -> str:
    if source != STDOUT and not (source.startswith("{out}/") and ".." not in PurePosixPath(source).parts):
        raise ValueError(
            f"found {source!r}, but expected a file in the run's own folder, which no other run reads. "
            f'Have the script write there, and name it in quotes: "{{out}}/{PurePosixPath(source).name}".'
        )
    return source


def _one_group(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"this is not a valid regular expression: {error}.") from None
    if groups != 1:
        raise ValueError(
            f"it has {groups} groups, but needs one, around the number, as in 'val loss ([\\d.]+)'. "
            "Write any other as (?:...)."
        )
    return pattern


def _as_word(word: Any) -> Any:
    """In a list, YAML reads `{seed}` with no quotes as a mapping."""
    if isinstance(word, dict) and list(word.values()) == [None]:
        return f"{{{next(iter(word))}}}"
    return word


Word = Annotated[str | bool | int | float, BeforeValidator(_as_word, json_schema_input_type=Any)]


class ScriptSettings(Schema):
    command: str | list[Word] | None = None
    """A command line, or a list of its arguments, with `{seed}`. It is run without a shell."""
    function: str | None = None
    """In place of `command`: a function, as `module:name`. It is called with `seed` and the options."""
    style: Annotated[Literal["flags", "equals", "hydra"], AnyCase] = "flags"
    """How `{options}` is written: `--lr 0.1`, `--lr=0.1` or `lr=0.1`."""
    options: Arguments = Field({})
    """What the command or the function receives."""
    metric: Measure
    results: Annotated[list[Annotated[str, AfterValidator(_in_out)]], Listed] = Field([STDOUT], min_length=1)
    """Where the values are: `stdout`, or JSON, JSON Lines or CSV files in `{out}`. A later one overrides."""
    patterns: dict[str, Annotated[str, AfterValidator(_one_group)]] = Field({})
    """For each value's name, a regular expression with one group that captures it from the output."""
    code: Annotated[list[str], Listed] = Field([])
    """More files, folders or globs to hash into the run's id. Start one with `!` to exclude it."""


class ScriptEntry(Schema):
    """One of a study's `datasets`."""

    name: Annotated[Text, Field(min_length=1)]
    """Its name in tables."""
    options: Arguments = Field({})
    """Added to each variant's options. They override those of `base`."""
    files: dict[str, str] = Field({})
    """Options that name a file or folder. Its content is hashed into the run's id, and it is not copied."""
