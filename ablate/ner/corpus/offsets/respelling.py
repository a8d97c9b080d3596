"""Whether a mention is its text in another spelling, as older tools wrote `IFN-g` for `IFN-γ`."""

import unicodedata

_UNKNOWN = "?\ufffd"
_ALSO = {"μ": ("u", "micro"), "θ": ("th", "q"), "λ": ("lambda",), "ω": ("w",), "ä": ("ae",), "ö": ("oe",)}
_ALSO |= {"ü": ("ue",), "ø": ("o",), "æ": ("ae",), "ł": ("l",), "ß": ("ss", "b", "beta")}
_LONGEST = 1000


def respelt(one: str, other: str) -> bool:
    """Whether they have the same letters and digits, but for case, accents and Greek put in Latin letters."""
    if max(len(one), len(other)) > _LONGEST:
        return False
    one, other = (unicodedata.normalize("NFKC", text).lower() for text in (one, other))
    return _spells(one, other) or _spells(other, one)


def _spells(rich: str, plain: str) -> bool:
    plain = "".join(char for char in plain if char.isalnum() or char in _UNKNOWN)
    reached = {0}
    for char in rich:
        forms = _forms(char)
        reached = {at + len(form) for at in reached for form in forms if plain.startswith(form, at)}
    return len(plain) in reached


def _forms(char: str) -> set[str]:
    if char.isascii():
        return {char} if char.isalnum() or char in _UNKNOWN else {""}
    forms = {char if char.isalnum() else "", *_UNKNOWN, *_ALSO.get(char, ())}
    if char.isalnum():
        forms.add(unicodedata.normalize("NFD", char)[0])
    if (name := unicodedata.name(char, "").lower()).startswith("greek small letter"):
        letter = name.split()[-1]
        forms |= {letter, letter[0]}
    return forms
