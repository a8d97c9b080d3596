"""A `Reader` follows the examples of one page, in order and in one folder. test_examples.py has the rules."""

import io
import json
import os
import re
import shlex
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import typer
from spacy.util import load_model_from_package

from ablate.api.designs import design_of
from ablate.api.running import RunOptions
from ablate.cli import app
from ablate.custom.task import CustomTask
from ablate.engine.executors.local import InProcess
from ablate.ner.data.catalogue import Listing
from ablate.ner.task import NerTask
from ablate.ner.vectors import unlabelled
from ablate.study import paths
from ablate.study.file.loading import load
from ablate.study.file.yaml_file import parse_yaml
from tests.docs.props import small_corpus
from tests.needs import ROOT

CLI = typer.main.get_command(app)
NEEDS_A_SERVER = re.compile(r"--ray\b|--online\b|\bwandb:|^sweep (create|agent)|^dashboard")
NEEDS_THE_REAL_CORPUS = re.compile("search|sweep run|data pull")


class Download(BaseException):
    """Raised in place of any download."""


def parse(words, *, complete=True):
    """With the real parser. Unless `complete`, arguments may be missing and values may be placeholders."""
    command, words = CLI, list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-") and words[0].islower():
        assert words[0] in command.commands, f"There is no command {words[0]}."
        command = command.commands[words.pop(0)]
    if complete:
        command.make_context("ablate", words)
    else:
        context = command.context_class(command, help_option_names=["--help"])
        extra = command.make_parser(context).parse_args(words)[1]
        assert hasattr(command, "commands") or not extra, f"Too many arguments: {extra}"


_PIPELINES = {}


def _pipeline(name, **options):
    """Loaded once, since that takes longer than a page's parsing."""
    if name not in _PIPELINES:
        _PIPELINES[name] = load_model_from_package(name, **options)
    return _PIPELINES[name]


@contextmanager
def small_catalogue():
    text = ROOT / "ablate/resources/sample/train.tsv"
    with patch.object(Listing, "paths", small_corpus), patch.object(unlabelled, "fetch", return_value=text):
        yield


@contextmanager
def briefly():
    """Runs train in this process and for one epoch. Taggers are narrow, and get a part of `sample`."""
    real = Listing.paths

    def shrunk(task, settings):
        def resolve(self, name, base, own, whole=task.resolve):
            return whole(self, name, paths.merge(base, settings), own)

        return patch.object(task, "resolve", resolve)

    def sample_only(listing, store):
        return (real if listing.downloads else small_corpus)(listing, store)

    with (
        shrunk(NerTask, {"train.max_epochs": 1, "lstm.hidden": 8}),
        shrunk(CustomTask, {"train.max_epochs": 1, "trainer.max_epochs": 1}),
        patch("spacy.util.load_model_from_package", _pipeline),
        patch.object(Listing, "paths", sample_only),
        patch.object(RunOptions, "_local", lambda *_: InProcess()),
    ):
        yield


class Reader:
    def __init__(self, lab):
        self.lab, self.names = lab, {}
        self.folder = Path()
        self.study = {"datasets": ["ncbi-disease"], "variants": {"glove": {}, "char": {"against": "glove"}}}

    def follow(self, language, text):
        steps = {"yaml": self.yaml, "sh": self.shell, "console": self.console, "python": self.python}
        if language in steps:
            steps[language](text)
        else:
            assert not re.search(r"^(\$ )?ablate ", text, re.M), "Mark a block of commands as `sh`."

    def dry_run(self, file):
        text = Path(file).read_text(encoding="utf-8")
        packages = [*re.findall(r"spacy:(\w+)", text), *["transformers"] * ("transformer" in text)]
        if not all(map(find_spec, packages)):
            assert design_of(load(file)).untuned
            return
        with small_catalogue():
            assert json.loads(self.lab.ablate("run", file, "--dry-run", "--json").out)["rows"]

    def yaml(self, text):
        text = text.replace("sha256=HASH", "sha256=" + "0" * 64)
        keys = parse_yaml(text, "")[0]
        has_data = "datasets" in keys or {"command", "function"} & keys.get("base", {}).keys()
        if has_data and {"variants", "components"} & keys.keys():
            file = Path(_named(text) or "study.yaml")
            if file.parent.name == "":
                file.write_text(text, encoding="utf-8")
            assert parse_yaml(file.read_text(encoding="utf-8"), "")[0] == keys, f"It differs from {file}."
            self.folder, self.study = file.parent, keys
        else:
            base = paths.merge(self.study.get("base", {}), keys.get("base", {}))
            (file := self.folder / "fragment.yaml").write_text(json.dumps(self.study | keys | {"base": base}))
        self.dry_run(file)

    def python(self, text):
        if file := _named(text):
            Path(file).write_text(text, encoding="utf-8")
            return
        with briefly():
            exec(text, self.names)

    def console(self, text):
        line, _, shown = text.partition("\n")
        assert line.startswith("$ ablate ")
        printed = self.lab.ablate(*shlex.split(line)[2:])
        assert (printed.out + printed.err).split() == shown.split(), f"It prints:\n{printed.out}{printed.err}"

    def shell(self, text):
        possible = True
        for line in text.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if "ablate" not in words:
                _plain_command(words)
                continue
            before, words = words[: words.index("ablate")], words[words.index("ablate") + 1 :]
            words, output = (words[:-2], words[-1]) if ">" in words else (words, os.devnull)
            parse(words)
            possible = possible and not NEEDS_A_SERVER.search(" ".join(words))
            if possible:
                piped = before[1] if before[:1] == ["echo"] else ""
                with (
                    patch("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(piped.encode())))),
                    patch.dict(os.environ, [word.split("=", 1) for word in before if "=" in word]),
                ):
                    possible = self._command(words, Path(output))
        os.chdir(self.lab.folder)

    def _command(self, words, output):
        """Whether the commands after it can count on its results."""
        try:
            with briefly():
                output.write_text(self.lab.ablate(*words).out, encoding="utf-8")
            return True
        except Download:
            if NEEDS_THE_REAL_CORPUS.match(" ".join(words)):
                return False
        with small_catalogue():
            self.lab.ablate(*words, *["--dry-run"] * (words[0] == "run"))
        return words[0] != "run"


def _named(text):
    """The file that a block's first line names."""
    match = re.match(r"# (\S+\.(?:yaml|py))\n", text)
    return match and match[1]


def _plain_command(words):
    """Only `cd` and `unzip` are followed. The rest install software, or need a cluster."""
    if "&&" in words:
        _plain_command(words[: words.index("&&")])
        _plain_command(words[words.index("&&") + 1 :])
    elif words[:1] == ["cd"]:
        os.chdir(words[1])
    elif words[:1] == ["unzip"]:
        shutil.unpack_archive(words[1])
