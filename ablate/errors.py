"""The errors that a user is expected to meet. The command line shows them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

Place = tuple[str | int, ...]


class InputError(Exception):
    """Bad input. The message names the file, the place and the fix."""


class SettingError(InputError):
    """A fault at `place`, a path of keys. Whoever knows the study file adds its name and line."""

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(f"{'.'.join(map(str, place))}: {problem}" if place else problem)
        self.place = place
        self.problem = problem


class RunError(Exception):
    """A run cannot go on, for a reason that needs no traceback (a loss that is not finite, say)."""


class Halt(Exception):
    """The command cannot go on, and no run is at fault: a search must not remember it."""


@contextmanager
def about(*place: str | int) -> Iterator[None]:
    """Place an InputError, or one that has a place already, under `place`."""
    try:
        yield
    except SettingError as error:
        raise SettingError((*place, *error.place), error.problem) from None
    except InputError as error:
        raise SettingError(place, str(error)) from None


def first_few(names: Iterable[str], most: int, more: str = "more") -> str:
    """The first `most` names, with a count of the rest."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} {more}" if len(listed) > most else "")


def suggest(word: object, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The fix for an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    by_case = {name.lower(): name for name in names}
    if near := get_close_matches(str(word).lower(), by_case, n=1, cutoff=cutoff):
        return f"Did you mean '{by_case[near[0]]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
