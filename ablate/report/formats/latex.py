"""booktabs tables. They need no other package, and shrink to the line where graphicx is loaded."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby

from pylatexenc.latexencode import unicode_to_latex

from ablate.report import wording
from ablate.report.document import Table

MAX_ROWS = 42
"""A float cannot break across pages, so a longer table goes on in another."""
_LONG_WORD = 24
"""In a wrapped cell, a longer word than this may break anywhere."""
_WRAP = 36
"""Prose of more characters than this is wrapped."""
_NARROW = 48
"""A table of more characters than this spans both columns of a two-column paper."""

_PLAIN_LATEX = re.compile(r"[Α-ΡΣ-Ωα-ω<>−\\{}~±×·≤≥≈≠→←↔∞°²³•æÆœŒøØłŁßı&%$#_^…–—‘’“”]")
"""Of the characters that pylatexenc knows, those that need no package and no other font encoding."""
_SYMBOLS = {
    "▲": r"$\blacktriangle$",
    "▼": r"$\blacktriangledown$",
    "○": r"$\circ$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"\S{}",
    "✓": r"\ifdefined\checkmark\checkmark\else$\surd$\fi{}",
    "|": "$|$",
    "′": "$'$",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    # The braces keep a `[` or `*` out of the `\\` that ends the row above.
    **{mark: f"{{{mark}}}" for mark in "[]*"},
}
_TRIANGLES = (
    r"\providecommand{\blacktriangle}{\bigtriangleup}\providecommand{\blacktriangledown}{\bigtriangledown}%"
)
"""They are filled where amssymb is loaded. Arrows would mislead where lower is better."""
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def escape(text: str) -> str:
    """Text that pdflatex can set. Other scripts show there as code points, and as themselves in XeTeX."""
    parts = []
    text = unicodedata.normalize("NFC", " ".join(wording.quoted(text).split()))
    for settable, characters in groupby(text, lambda character: _set(character) is not None):
        run = "".join(characters)
        if settable:
            parts += [_set(character) or "" for character in run]
        else:
            codes = "\\allowbreak".join(f"{{[U+{ord(character):04X}]}}" for character in run)
            parts.append(rf"\ifdefined\Umathcode{{}}{run}\else{codes}\fi{{}}" if run.isprintable() else codes)
    return re.sub("-(?=-)", "-{}", "".join(parts))


@lru_cache(4096)
def _set(character: str) -> str | None:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if _PLAIN_LATEX.match(character):
        return unicode_to_latex(character)
    if character.isascii():
        return character if character.isprintable() else None
    base, *marks = list(unicodedata.normalize("NFKD", character))
    if base == character or not all(mark in _ACCENTS for mark in marks):
        return None
    if not marks:
        return _set(base)
    if not (base.isascii() and base.isalpha()):
        return None
    for mark in marks:
        base = rf"\{_ACCENTS[mark]}{{{base}}}"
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
    spreads = table.spreads
    share = 0.4 if table.align.count("p") < 2 else 0.3
    rooms = table.widest_marks
    heads = map(_head, table.header, (spread or room for spread, room in zip(spreads, rooms, strict=True)))
    lines = [*_spans(table), " & ".join(heads) + r" \\", r"\midrule"]
    for y, row in enumerate(rows[start : start + MAX_ROWS], start):
        lines += [r"\midrule"] if y in table.rules and y > start else []
        cells = [
            _cell(text, table.align[x], (y, x) in table.bold, spreads[x], share)
            + _marks(table.marks.get((y, x), ""), rooms[x])
            for x, text in enumerate(row)
        ]
        lines.append(" & ".join(cells) + r" \\")
    width = sum(max(map(len, column)) + 1 for column in zip(table.header, *rows, strict=True))
    width += sum(map(len, rooms))
    kind = "table*" if width > _NARROW else "table"
    caption = escape(table.caption) + (" Continued." if start else "")
    notes = (
        re.sub(
            r"(triangle|triangledown|circ|dagger|approx|leq|geq)([$}]) ",
            r"\1\2~",
            escape(" ".join(table.notes)),
        )
        if last
        else ""
    )
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tp]",
            r"\centering",
            *([_TRIANGLES] if "blacktriangle" in "".join([*lines, notes]) else []),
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


def _spans(table: Table) -> list[str]:
    cells, rules, start = [], "", 1
    for title, width in table.spans:
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(title)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}" if title else ""
        start += width
    return [" & ".join(cells) + r" \\", rules] if cells else []


def _marks(marks: str, room: str) -> str:
    return rf"\,\makebox[{0.7 * len(room):.1f}em][l]{{\scriptsize {escape(marks)}}}" if room else ""


def _breakable(word: str) -> str:
    step = _LONG_WORD if len(word) <= _LONG_WORD else 8
    return r"\allowbreak{}".join(escape(word[at : at + step]) for at in range(0, len(word), step))


def _head(text: str, spread: str) -> str:
    head = re.sub(r"(^|(?<= ))p$", "$p$", escape(text))
    return rf"\multicolumn{{1}}{{c}}{{{head}}}" if spread else head


def _cell(text: str, align: str, bold: bool, room: str, share: float) -> str:
    mean, _, spread = text.partition(" ± ") if room else (text, "", "")
    cell = rf"\textbf{{{escape(mean)}}}" if bold else escape(mean)
    if room and text:
        small = rf"{{\scriptsize\,$\pm${escape(spread or room)}}}"
        return cell + (small if spread else rf"\phantom{small}")
    if align == "p" and len(text) > _WRAP:
        cell = " ".join(map(_breakable, text.split()))
        return rf"\parbox[t]{{{share}\linewidth}}{{\raggedright {cell}\strut}}"
    return cell
