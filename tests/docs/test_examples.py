"""The examples in the README and the docs work, and so do the studies that we ship.

A page's blocks are followed in order, in a folder with examples/, sweeps/ and the files of props.py. If a new
example supposes another file, add it there.

- `yaml`: a whole study is saved as study.yaml, or under the name in a comment on its first line, and dry-run.
  A fragment is laid over the page's last whole study, and dry-run. Catalogue corpora have small stand-ins. A
  study that needs a package that is not installed is only validated.
- `sh`: each `ablate` command runs, with training cut to one epoch. `ablate run` becomes a dry run if it needs
  a download. A command that needs a server is only parsed, as is the rest of its block.
- `console`: the command runs, and must print what the block shows.
- `python`: it runs, or is saved if a comment on its first line names a file.
- A command within a sentence is parsed, and a study that it names in the checkout must exist.
"""

import re
import shlex
from importlib.util import find_spec
from itertools import product

import pytest

from ablate.tracking.wandb.sweeps import commands
from tests.docs.pages import PAGES, blocks, prose, title
from tests.docs.props import furnish
from tests.docs.reader import Download, Reader, parse, small_catalogue
from tests.needs import ROOT, need

SCRIPT_TUTORIAL = ROOT / "docs/tutorials/own-script.md"
SHIPPED = [
    *ROOT.glob("sweeps/**/*.y*ml"),
    *ROOT.glob("examples/*/study.yaml"),
    *ROOT.glob("benchmarks/*.yaml"),
]


@pytest.fixture
def reader(undrawn, monkeypatch):
    def retrieve(*_, **__):
        raise Download

    need(find_spec("en_core_web_sm"), "the parser en_core_web_sm")
    monkeypatch.setattr("pooch.retrieve", retrieve)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("ABLATE_MIRROR")
    monkeypatch.setenv("ABLATE_HOME", "data")
    furnish(undrawn.folder)
    return Reader(undrawn)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p) and p != SCRIPT_TUTORIAL], ids=title)
def test_the_blocks_of_a_page_work(reader, page):
    for language, text in blocks(page):
        print(text)  # The last one that a failure shows is at fault.
        reader.follow(language, text)


@pytest.mark.slow
def test_the_script_tutorial_gives_the_verdicts_that_it_names(reader):
    found = []
    for language, text in blocks(SCRIPT_TUTORIAL):
        reader.follow(language, text)
        if language == "sh":
            found.append(
                {row["variant"]: row["verdict"] for row in reader.lab.report("comparisons.csv", "circle")}
            )
    assert found[0] == {"no-squares": "worse", "no-decay": "inconclusive"}
    assert found[-1] == {"no-squares": "worse", "no-decay": "equivalent"}


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_the_commands_in_sentences_parse(page):
    for span in re.findall(r"`ablate\s([^`]*)`", prose(page)):
        line = re.sub(r" > \S+$|[\[\]]", "", " ".join(span.split()))
        for words in product(*(word.split("|") for word in shlex.split(line))):
            print(*words)
            parse(words, complete=False)
            shipped = [word for word in words if word.startswith(("sweeps/", "examples/", "benchmarks/"))]
            assert all((ROOT / word).exists() for word in shipped)


@pytest.mark.parametrize("file", sorted(SHIPPED), ids=title)
def test_a_shipped_study_passes_a_dry_run(reader, file):
    if "parameters:" not in file.read_text(encoding="utf-8").splitlines():
        return reader.dry_run(file)
    with small_catalogue():
        assert commands.export(commands.load_sweep(file).study) == file.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "ablate run study.yaml --dryrun"),
        ("sh", "ablate run missing.yaml"),
        ("sh", "ablate run sweeps/ablation.yaml --set words.dims=5"),
        ("sh", "ablate run study.yaml --ray auto --cpus 1"),
        ("console", "$ ablate --version\nablate 0"),
        ("yaml", "search: {trails: 3}"),
        ("yaml", "datasets: [{name: mine, all: missing.tsv}]"),
        ("python", "import ablate\nablate.load('study.yaml')"),
        ("text", "ablate run study.yaml"),
    ],
)
def test_a_faulty_block_is_caught(reader, language, text):
    with pytest.raises(Exception, match=r"dryrun|missing|dims|cpus|trails|'load'|as `sh`|It prints"):
        reader.follow(language, text)
