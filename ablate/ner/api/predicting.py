"""Tag new text with a finished run, and move a run to another machine."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from ablate.engine import machine
from ablate.errors import InputError, suggest
from ablate.ner.api.locating import locate
from ablate.ner.corpus import Corpus, piped, stream
from ablate.ner.corpus.formats.writing import write_brat
from ablate.ner.corpus.paths import find_files
from ablate.ner.corpus.source import Source, stated_columns
from ablate.ner.corpus.text import split_text
from ablate.ner.predict import export as predict_export
from ablate.ner.predict.export import Located
from ablate.ner.predict.output import BY_SUFFIX, WRITERS, annotated, record
from ablate.ner.predict.predictor import Entity, Passage, Predictor, passages
from ablate.store.files import committing
from ablate.study.file.loading import Study

__all__ = ["Entity", "Tagger", "load_tagger", "predict"]

log = logging.getLogger(__name__)

STDIN = "-"


class Tagger:
    """A finished run, ready to tag. `load_tagger` makes one. Its weights are read when it first tags."""

    def __init__(self, run: Located, device: str) -> None:
        self._run, self._device = run, device
        self.id = run.result.id
        """The run's id."""

    def __repr__(self) -> str:
        return f"<Tagger of run {self.id}>"

    def tag(self, text: str) -> list[Entity]:
        """The mentions in a raw text, in order, with `text[start:end]` equal to each one's `text`."""
        return self.tag_texts([text])[0]

    def tag_texts(self, texts: Iterable[str]) -> list[list[Entity]]:
        """The mentions of each text. Quicker than `tag` on each, since the texts share batches."""
        if isinstance(texts, str):
            raise InputError("tag_texts takes a list of texts. For one text, call tag.")
        found: list[list[Entity]] = []

        def parts() -> Iterator[Corpus]:
            for number, text in enumerate(texts):
                if not isinstance(text, str):
                    raise InputError(f"Text {number} is {text!r:.80}, but expected a string.")
                found.append([])
                sentences = [replace(sentence, doc=str(number)) for sentence in split_text(text)]
                Source(Path(f"Text {number}")).check_length(
                    max([0, *(len(s.tokens) for s in sentences)]), None
                )
                yield Corpus(sentences, text=text)

        for passage in self._predictor.tag(passages(parts())):
            found[int(str(passage.sentence.doc))] += passage.entities
        return found

    def tag_file(
        self,
        source: str | Path,
        *,
        format: str | None = None,
        encoding: str | None = None,
        columns: str | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Lazily, a record for each sentence of a file, folder or glob: a line of `ablate predict`."""
        return map(record, self._tagged(source, format, encoding, columns))

    def export(self, folder: str | Path) -> Path:
        """Write one new folder that `load_tagger` and `ablate predict` take on any machine."""
        folder = Path(folder).expanduser().absolute()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists, and is left as it is. Name a new folder.")
        with committing(folder) as draft:
            predict_export.write(self._run, draft)
            # Better to learn here than on the other machine that a part is missing.
            Tagger(predict_export.read(draft), "cpu")._predictor  # noqa: B018
        return folder

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(
            self._run.result, self._run.store, self._run.parser, machine.pick_device(self._device)
        )

    def _tagged(
        self, source: str | Path, format: str | None, encoding: str | None, columns: str | None
    ) -> Iterator[Passage]:
        places = stated_columns(columns)
        if str(source) == STDIN:
            given = passages(piped.parts(sys.stdin.buffer, format=format, encoding=encoding, columns=places))
        else:
            given = passages(
                stream(Path(source), format=format, encoding=encoding, columns=places, labelled=False)
            )
        # An input that cannot be read is refused before the model is loaded.
        if (first := next(given, None)) is None:
            log.warning("%s has no text to tag.", "Standard input" if str(source) == STDIN else source)
            return iter(())
        return self._predictor.tag(chain([first], given))


def load_tagger(
    run: str | Path | Study,
    variant: str | None = None,
    *,
    dataset: str | None = None,
    overrides: Sequence[str] = (),
    parser: str | None = None,
    device: str = "auto",
    home: str | Path | None = None,
) -> Tagger:
    """`run` is a run's folder or id, an exported folder, or a study with a `variant`.

    A study gives its best seed on dev. `parser` stands in for the run's spaCy pipeline, and `home` for
    `ABLATE_HOME`.
    """
    if device not in machine.DEVICES:
        raise InputError(f"--device {device}: there is no such device. {suggest(device, machine.DEVICES)}")
    found = locate(run, variant=variant, dataset=dataset, overrides=overrides, parser=parser, home=home)
    return Tagger(found, device)


def predict(
    tagger: Tagger,
    source: str,
    out: Path | TextIO,
    *,
    to: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    columns: str | None = None,
) -> None:
    """Tag `source` into a stream, or into a file (for brat, a folder) that is written whole or not at all."""
    if (to or "").lower() == "brat":
        if not isinstance(out, Path) or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
            raise InputError("brat has two files for each document. Name a new folder for them with --out.")
        with committing(out.absolute()) as draft:
            return write_brat(annotated(tagger._tagged(source, format, encoding, columns)), draft)
    if to is None and isinstance(out, Path) and (to := BY_SUFFIX.get(out.suffix.lower())) is None:
        raise InputError(
            f"{out}: cannot tell the format from its extension. Use .jsonl, .tsv, .html, .pubtator or .xml, "
            "or add --to."
        )
    if (writer := WRITERS.get((to or "jsonl").lower())) is None:
        raise InputError(f"--to {to}: there is no such format. {suggest(to, [*WRITERS, 'brat'])}")
    files = [] if source == STDIN else _files(source)
    if not isinstance(out, Path):
        return writer(tagger._tagged(source, format, encoding, columns), out)
    if out.is_dir() or out.resolve() in {file.resolve() for file in files}:
        raise InputError(f"{out} is a folder or a part of the input. Write somewhere else.")
    with committing(out) as draft, draft.open("w", encoding="utf-8", newline="\n") as opened:
        writer(tagger._tagged(source, format, encoding, columns), opened)


def _files(source: str) -> list[Path]:
    try:
        return find_files(Path(source))
    except InputError as error:
        hint = " To tag these words themselves, pipe them in." if " " in source else ""
        raise InputError(f"{error}{hint}") from None
