"""Users' text stays text, in the real programs that read each format."""

import csv
import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest
from markdown_it import MarkdownIt

from ablate.report.document import Table
from ablate.report.formats import latex
from ablate.store.manifest import Search, Trial
from tests.needs import need
from tests.report.synthetic import Made, drawn

NAMES = [
    "=1+1 <b>x</b> a|b 5% _c_ & $d^",
    '[e](f) *g* `h` \\input{i} #~ -- "j"',
    "IFN-γ Ω µ Doğan 中文 Жук 😀",
    "- <script>document.body.remove()</script>",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A report with every section, and awkward text in every place that takes any."""
    made = Made(tmp_path_factory.mktemp("formats"), datasets=[NAMES[0]], notes="\n\n".join(NAMES))
    made.manifest.command = "ablate run '```\n<b>'"
    made.manifest.datasets[0].catalogue = "ncbi-disease"
    made.manifest.datasets[0].caveats = NAMES
    for index, name in enumerate(NAMES):
        made.variant(name, 0.7, NAMES[:index][-1:], seeds=2, components=NAMES[:index], settings={name: name})
        made.run(NAMES[0], 0, drawn(0.7, name), kind="factor", point={NAMES[1]: name})
        made.run(NAMES[0], 0, drawn(0.7, name), kind="sweep", sweep=NAMES[1], point={NAMES[1]: name})
    trials = [
        Trial(number=number, point={NAMES[1]: NAMES[2]}, state=state, value=value)
        for number, (state, value) in enumerate([("done", 70), ("pruned", 60), ("failed", None)])
    ]
    plan = {"sampler": "tpe", "pruner": "none", "budget": 3, "seeds": [9], "space": {NAMES[1]: NAMES}}
    found = {"trials": trials, "best": 0, "ended": "budget", "importances": {NAMES[1]: 1}}
    made.manifest.searches = [Search(name="s", dataset=NAMES[0], variant=NAMES[0], **plan, **found)]
    return made.report(baselines=["published"]).folder


def compile_tex(files, preamble, folder):
    need(shutil.which("pdflatex") and shutil.which("pdftotext"), "pdflatex and pdftotext")
    body = "".join(f"\\input{{{file}}}\n" for file in files)
    (folder / "paper.tex").write_text(
        f"\\documentclass{{article}}{preamble}\\begin{{document}}\n{body}\\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Missing character" not in (folder / "paper.log").read_text(errors="replace")
    return done.stdout, subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True)


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx,amssymb"])
def test_the_tables_compile(folder, tmp_path, packages):
    log, text = compile_tex(sorted(folder.glob("*.tex")), f"\\usepackage{{{packages}}}", tmp_path)
    assert "<b>x</b> a|b 5%" in text and "IFN-γ" in text and "[U+4E2D]" in text and "87.80" in text
    assert "graphicx" not in packages or not re.search(r"Overfull \\hbox \(\d\d", log)


def test_any_character_compiles_and_a_long_table_goes_on(tmp_path):
    characters = [chr(code) for code in [*range(0x500), *range(0x1E00, 0x2200), *range(0xFF00, 0xFF60)]]
    rows = [["".join(characters[at : at + 10]), "1"] for at in range(0, len(characters), 10)]
    table = Table.of(
        "all", "All.", [("Text", "l"), ("N", "r")], [[*rows, ["[1]", "1"], ["*", "1"], ["the end", "1"]]]
    )
    (tmp_path / "all.tex").write_text(latex.render(table), "utf-8")
    log, text = compile_tex(["all.tex"], "\\usepackage{booktabs}", tmp_path)
    assert "the end" in text and "Continued" in text and "Float too large" not in log


def test_markdown_shows_names_as_they_are_and_its_links_lead_somewhere(folder):
    page = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render((folder / "README.md").read_text("utf-8"))
    )
    for tag in "td", "p":
        found = {unescape(text) for text in re.findall(rf"<{tag}[^>]*>([^<]*)</{tag}>", page)}
        assert set(NAMES) <= found
    assert not re.search("<(b|script|em)>", page)
    links = re.findall(r'(?:href|src)="([^"]*)"', page)
    assert len(links) > 10 and all((folder / link).is_file() for link in links)


def test_csv_holds_no_formula_and_keeps_negative_numbers(folder):
    with (folder / "comparisons.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["variant"] for row in rows] == [NAMES[1], NAMES[2], f"'{NAMES[3]}"]
    assert rows[0]["dataset"] == f"'{NAMES[0]}" and float(rows[0]["low"]) < 0


def test_the_page_stands_alone_and_fits_a_phone_and_a_desk(folder, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    need(browser, "Chromium")
    shutil.copy(folder / "index.html", tmp_path)
    frames = "".join(f'<iframe src="index.html" width="{width}"></iframe>' for width in (360, 1280))
    (tmp_path / "probe.html").write_text(
        f"""{frames}<script>onload = () => {{
        const seen = [...document.querySelectorAll("iframe")].map(({{contentDocument: page}}) => ({{
            overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
            images: [...page.images].map(image => image.naturalWidth > 0 && image.src.startsWith("data:")),
            foreign: page.querySelectorAll("b, script, iframe, link[rel=stylesheet]").length,
            cells: [...page.querySelectorAll("td")].map(cell => cell.textContent.trim()),
        }}));
        document.body.textContent = JSON.stringify(seen);
        }}</script>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync "
    flags += "disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run([*command, (tmp_path / "probe.html").as_uri()], capture_output=True, timeout=120)
    narrow, wide = json.loads(unescape(re.search("<body>(.*)</body>", done.stdout.decode(), re.S)[1]))
    for seen in narrow, wide:
        assert (seen["overflow"], seen["foreign"], seen["images"]) == (0, 0, [True] * 5)
        assert set(NAMES) <= set(seen["cells"])
