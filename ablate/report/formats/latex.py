"""booktabs tables to `\\input`. They need no other package, and shrink to the line where graphicx is loaded."""

import re
import unicodedata
from itertools import groupby

from ablate.report.document import Table

MAX_ROWS = 42
"""A float cannot break across pages, so a longer table goes on in another."""
_WRAP = 36
"""Prose of more characters than this is wrapped."""
_NARROW = 48
"""A table of more characters than this spans both columns of a two-column paper."""

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon phi chi psi omega"
_CAPITALS = (
    r"A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P - \Sigma T \Upsilon \Phi X \Psi \Omega"
)
_MATH = {
    **{chr(0x3B1 + n): name if name == "o" else f"\\{name}" for n, name in enumerate(_GREEK.split())},
    **{chr(0x391 + n): rf"\mathrm{{{name}}}" for n, name in enumerate(_CAPITALS.split()) if name != "-"},
    **{"<": "<", ">": ">", "|": "|", "−": "-", "\\": r"\backslash", "{": r"\{", "}": r"\}", "~": r"\sim"},
    **{"±": r"\pm", "×": r"\times", "·": r"\cdot", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "≠": r"\neq"},
    **{"→": r"\rightarrow", "←": r"\leftarrow", "↔": r"\leftrightarrow", "∞": r"\infty", "°": r"^\circ"},
    **{"▲": r"\uparrow", "▼": r"\downarrow", "○": r"\circ", "†": r"^\dagger", "‡": r"^\ddagger"},
    **{"²": "^2", "³": "^3", "′": "'", "•": r"\bullet"},
}
_SYMBOLS = {
    **{character: f"${math}$" for character, math in _MATH.items()},
    **{character: f"\\{character}" for character in "&%$#_"},
    # After a row's `\\`, a bare `[` or `*` would be read as part of that command.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"^": r"\^{}", '"': r"\texttt{\char34}", "`": r"\`{}", "–": "{--}", "—": "{---}", "…": r"\ldots{}"},
    **{"‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}", "ß": r"\ss{}", "ı": r"\i{}"},
    **{
        letter: f"\\{name}{{}}"
        for letter, name in zip("æÆœŒøØłŁ", "ae AE oe OE o O l L".split(), strict=True)
    },
    "✓": r"\ifdefined\checkmark\checkmark\else$\surd$\fi{}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def escape(text: str) -> str:
    """Text that pdflatex can set. What it has no glyph for shows as a code point, and as itself in XeTeX and LuaTeX."""
    parts = []
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    for settable, characters in groupby(text, lambda character: _set(character) is not None):
        run = "".join(characters)
        if settable:
            parts += [_set(character) or "" for character in run]
        else:
            codes = "\\allowbreak".join(f"{{[U+{ord(character):04X}]}}" for character in run)
            parts.append(rf"\ifdefined\Umathcode{{}}{run}\else{codes}\fi{{}}" if run.isprintable() else codes)
    return re.sub(r"(?<!\{)(?<!\{-)-(?=-)", "-{}", "".join(parts))


def _set(character: str) -> str | None:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii():
        return character if character.isprintable() else None
    base, *marks = unicodedata.normalize("NFKD", character)
    if base == character or not all(mark in _ACCENTS for mark in marks):
        return None
    if not marks:
        return _set(base)
    if not (base.isascii() and base.isalpha()):
        return None
    for mark in marks:
        base = f"\\{_ACCENTS[mark]}{{{base}}}"
    return base


def render(table: Table) -> str:
    rows = table.rows
    starts = range(0, len(rows), MAX_ROWS)
    floats = [_float(table, rows, start, last=start == starts[-1]) for start in starts]
    return (
        "% Written by ablate. Needs \\usepackage{booktabs}; with graphicx, it shrinks to fit.\n"
        + "\n".join(floats)
    )


def _float(table: Table, rows: list[list[str]], start: int, last: bool) -> str:
    share = 0.4 if table.align.count("p") < 2 else 0.3
    lines = [" & ".join(_head(text) for text in table.header) + r" \\", r"\midrule"]
    for y, row in enumerate(rows[start : start + MAX_ROWS], start):
        lines += [r"\midrule"] if y in table.rules and y > start else []
        cells = [_cell(text, table.align[x], (y, x) in table.bold, share) for x, text in enumerate(row)]
        lines.append(" & ".join(cells) + r" \\")
    width = sum(max(map(len, column)) + 1 for column in zip(table.header, *rows, strict=True))
    kind = "table*" if width > _NARROW else "table"
    caption = escape(table.caption) + (" Continued." if start else "")
    notes = escape(" ".join(table.notes)) if last else ""
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tp]",
            r"\centering",
            rf"\caption{{{caption}}}" + ("" if start else rf"\label{{tab:{table.name}}}"),
            r"\smallskip\small\setlength{\tabcolsep}{4pt}",
            rf"\sbox0{{\begin{{tabular}}{{@{{}}{table.align.replace('p', 'l')}@{{}}}}",
            r"\toprule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}%",
            r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
            r"\usebox0",
            *([rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}"] if notes else []),
            rf"\end{{{kind}}}",
            "",
        ]
    )


def _head(text: str) -> str:
    return re.sub(r"(^|(?<= ))p$", "$p$", escape(text))


def _cell(text: str, align: str, bold: bool, share: float) -> str:
    mean, plus_minus, spread = text.partition(" ± ") if align == "r" else (text, "", "")
    cell = rf"\textbf{{{escape(mean)}}}" if bold else escape(mean)
    if plus_minus:
        return rf"{cell}{{\scriptsize\,$\pm${escape(spread)}}}"
    if align == "p" and len(text) > _WRAP:
        return rf"\parbox[t]{{{share}\linewidth}}{{\raggedright {cell}\strut}}"
    return cell
