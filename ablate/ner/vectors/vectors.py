"""Word vectors: `glove.6B`, a file, a URL, `spacy:NAME`, `fit` or `random`. Each source is read once."""

import logging
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from filelock import FileLock

from ablate.errors import InputError, suggest
from ablate.ner.data import catalogue
from ablate.ner.data.splits import read_split, tokens_digest
from ablate.ner.parses.pipelines import Pipeline, find_pipeline
from ablate.ner.vectors import remote
from ablate.ner.vectors.files import read_file, read_stream
from ablate.ner.vectors.index import Row, VectorSource, is_indexed, write_index
from ablate.store.cache import content_digest, recall, remember
from ablate.store.download import fetch
from ablate.store.files import digest
from ablate.store.results import Job
from ablate.store.store import Store

log = logging.getLogger(__name__)

# Raised by hand when a change alters the vectors that `fit` learns, or those that a file is read as.
FIT_VERSION = 1
READER_VERSION = 1
_NAMES = {"random": "random", "fit": "fit", catalogue.GLOVE_NAME.lower(): "glove"}


def source_of(job: Job, store: Store, role: str = "vectors") -> VectorSource | None:
    return VectorSource(store.input("vectors", key)) if (key := job.inputs.get(role)) else None


def check_vectors(source: str, dim: int, folder: Path) -> None:
    """Raise InputError if the source is missing or narrower than `dim`. Reads little, downloads nothing."""
    match _kind(source):
        case "glove":
            width = catalogue.GLOVE_WIDTHS[-1]
        case "spacy":
            width = _pipeline(source, folder).meta["vectors"]["width"]
        case "file":
            width = len(next(read_file(_file(source, folder), quiet=True))[1])
        case "url":
            remote.parse(source)
            return
        case _:
            return
    _check_width(source, width, dim)


def _check_width(name: str, width: int, dim: int) -> None:
    if width < dim:
        raise InputError(
            f"{name} has {width} dimensions, fewer than the {dim} asked for. "
            f"Set words.dim to {width} or less, or choose wider vectors."
        )


def prepare_vectors(
    store: Store, source: str, dim: int, folder: Path, train: str, *, dry: bool = False
) -> str | None:
    """Index the whole source under `store.input("vectors", key)` unless that was done, and give the key.

    `train` is the training split's digest. None for `random`, and for a `dry` call that would have to
    download or read the source to learn its key.
    """
    check_vectors(source, dim, folder)
    rows: Callable[[], Iterable[Row]]
    match _kind(source):
        case "random":
            return None
        case "fit":
            # Keyed by what it is learned from, since the last bits of an SVD differ between machines.
            key = digest(["fit", FIT_VERSION, tokens_digest(store, train), dim])
            if not dry:
                index_once(store, key, partial(_fitted, store, train, dim))
            return key
        case "glove":
            member = f"glove.6B.{min(width for width in catalogue.GLOVE_WIDTHS if width >= dim)}d.txt"
            origin, rows = f"{catalogue.GLOVE.sha256} {member}", partial(_glove_rows, store, member)
        case "spacy":
            pipeline = _pipeline(source, folder)
            origin, rows = pipeline.identity(store), partial(_spacy_rows, pipeline)
        case "url":
            return _prepare_remote(store, remote.parse(source), dim, dry=dry)
        case _:
            path = _file(source, folder)
            origin, rows = content_digest(store, path), partial(read_file, path)
    return _indexed(store, source, origin, rows, dry=dry)


def index_once(store: Store, key: str, rows: Callable[[], Iterable[Row]]) -> None:
    """For vectors whose key is known before they are."""
    if not is_indexed(store, key):
        with _lock(store):
            if not is_indexed(store, key):
                write_index(store, rows(), key)


def _prepare_remote(store: Store, source: remote.Remote, dim: int, *, dry: bool) -> str | None:
    """A hash names the content, so that its index serves with no download at hand."""
    link = source.link
    if link.sha256 is None and dry and not (store.downloads / link.place).is_file():
        return None

    def rows() -> Iterator[Row]:
        return remote.read_download(fetch(store, link), source.member)

    content = link.sha256 or content_digest(store, fetch(store, link), ours=True)
    key = _indexed(store, source.name, f"{content} {source.member}", rows, dry=dry)
    if key and is_indexed(store, key):
        _check_width(source.name, VectorSource(store.input("vectors", key)).width, dim)
    return key


def _indexed(
    store: Store, name: str, origin: str, rows: Callable[[], Iterable[Row]], *, dry: bool
) -> str | None:
    question = [READER_VERSION, origin]
    known = recall(store, "vectors", question)
    if dry or (known and is_indexed(store, known)):
        return known
    with _lock(store):
        known = recall(store, "vectors", question)
        if not (known and is_indexed(store, known)):
            source = rows()  # Any download comes first.
            log.info("Indexing the vectors of %s. This is done once.", name)
            known = write_index(store, source)
            remember(store, "vectors", question, known)
    return known


def describe(source: str, key: str | None, store: Store) -> str:
    """The vectors in words, for a report: by base name and digest, never by path."""
    kind = _kind(source)
    if kind == "random":
        return "random"
    name = {
        "fit": "fitted on the training text by PPMI and SVD",
        "glove": "GloVe 6B",
        "spacy": f"spaCy's {Path(source.partition(':')[2].strip()).name}",
    }.get(kind) or shown(source)
    # Fitted vectors have a digest for each training split, and a variant has one description for all.
    if kind == "fit" or key is None or not is_indexed(store, key):
        return name
    opened = VectorSource(store.input("vectors", key))
    return f"{name} ({opened.words:,} words, {opened.width} dimensions, digest {key})"


def shown(source: str) -> str:
    """As a job states it: by base name, never by path or URL."""
    if _kind(source) == "url":
        return remote.parse(source).name
    prefix = source[:6] if _kind(source) == "spacy" else ""
    return prefix + Path(source.removeprefix(prefix)).name


def coverage(store: Store, key: str, split: str) -> float:
    """The percentage of a stored split's tokens that have a vector."""
    if (known := recall(store, "coverage", [key, split])) is None:
        counts = Counter(token for sentence in read_split(store, split) for token in sentence.tokens)
        found, _ = VectorSource(store.input("vectors", key)).lookup(list(counts))
        known = 100 * sum(n for n, hit in zip(counts.values(), found, strict=True) if hit) / counts.total()
        remember(store, "coverage", [key, split], known)
    return known


def _kind(source: str) -> str:
    if remote.is_url(source):
        return "url"
    return "spacy" if source.lower().startswith("spacy:") else _NAMES.get(source.lower(), "file")


def _lock(store: Store) -> FileLock:
    store.cache.mkdir(parents=True, exist_ok=True)
    return FileLock(store.cache / "vectors.lock")


def _file(source: str, folder: Path) -> Path:
    path = folder / Path(source).expanduser()
    if not path.is_file():
        beside = [other.name for other in path.parent.glob("*") if other.is_file()][:1000]
        near = suggest(path.name, [catalogue.GLOVE_NAME, "fit", "random", *beside])
        fix = f"{near} " if near.startswith("Did") else ""
        raise InputError(
            f"there is no file {path}. {fix}Vectors are a file, a URL, glove.6B, spacy:NAME, fit or random."
        )
    return path


def _pipeline(source: str, folder: Path) -> Pipeline:
    pipeline = find_pipeline(source.partition(":")[2].strip(), folder)
    about = pipeline.meta.get("vectors", {})
    if not about.get("width") or not about.get("vectors") or about.get("mode") == "floret":
        raise InputError(
            f"the spaCy pipeline {pipeline.title} has no table of word vectors. "
            "Choose one that has, such as spacy:en_core_web_lg."
        )
    return pipeline


def _fitted(store: Store, train: str, dim: int) -> Iterator[Row]:
    from ablate.ner.vectors.fit import fit

    return fit([sentence.tokens for sentence in read_split(store, train)], dim)


def _glove_rows(store: Store, member: str) -> Iterator[Row]:
    return _member_rows(fetch(store, catalogue.GLOVE), member)


def _member_rows(path: Path, member: str) -> Iterator[Row]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield from read_stream(stream, member)


def _spacy_rows(pipeline: Pipeline) -> Iterator[Row]:
    from spacy.vocab import Vocab

    try:
        vocab = Vocab().from_disk(pipeline.path / "vocab", exclude=["lookups"])
        table = vocab.vectors.data
        words = sorted((vocab.strings[key], row) for key, row in vocab.vectors.key2row.items())
    except (OSError, ValueError, KeyError, EOFError) as error:
        raise InputError(f"spaCy cannot read the vectors of {pipeline.title}: {error}") from None
    if not words:
        raise InputError(f"the vectors of {pipeline.title} are missing. Install or save it again.")
    for word, row in words:
        yield word, table[row]
