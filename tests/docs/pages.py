"""The README and the docs, as prose and code blocks."""

import re

from tests.needs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_BLOCK = re.compile(r"^```([\w-]*)\n(.*?)^```", re.M | re.S)


def title(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))


def blocks(page):
    """Each one's language and text."""
    return _BLOCK.findall(page.read_text(encoding="utf-8"))
