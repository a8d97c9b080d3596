"""What a study costs around the training loop, measured on the command line.

    python benchmarks/costs.py [workers] [parsing] [overhead] [many] [scale] [memory]

Each part works in a store of its own. Models have the paper's sizes, and random word vectors, which cost as
much to train as any others.
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import ablate
from ablate.api import running
from ablate.api.designs import design_of
from ablate.engine.machine import usable_cores
from ablate.ner.api import data
from ablate.study.plan import Plan

TIMED_STEPS = """
import atexit, pathlib, time
from torch.optim import optimizer
from ablate.cli import main
marks = []  # A step's closure holds the forward and the backward pass.
optimizer.register_optimizer_step_pre_hook(lambda *_: marks.append(-time.perf_counter()))
optimizer.register_optimizer_step_post_hook(lambda *_: marks.append(time.perf_counter()))
atexit.register(lambda: pathlib.Path("steps").write_text(str(sum(marks))))
main()
"""
PARSE = """
import pathlib, sys, time
from ablate import load_study
from ablate.api.designs import design_of
from ablate.study.plan import Plan
design = design_of(load_study(sys.argv[1]))
backlog, plan = design.task.defer(), Plan(design)
started = time.perf_counter()
plan.fixed()
while backlog.pending:
    backlog.advance(int(sys.argv[2]))
pathlib.Path("seconds").write_text(str(time.perf_counter() - started))
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float


def command(*words: str, home: str = "home", start: tuple[str, ...] = ("-m", "ablate")) -> Cost:
    """The wall time, and the peak memory of the largest process. What it printed is in the file `output`."""
    started = time.perf_counter()
    with open("output", "w") as output:
        environment = os.environ | {"ABLATE_HOME": home}
        process = subprocess.Popen(
            [sys.executable, *start, *words], stdout=output, stderr=output, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(Path("output").read_text())
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def study(dataset: object = "ncbi-disease", epochs: int = 1, **keys: object) -> str:
    base = {"words": {"vectors": "random"}, "train": {"lr": 2e-3, "max_epochs": epochs}}
    spec = {"datasets": [dataset], "seeds": 1, "base": base, "variants": {"gat": {}}, **keys}
    Path("study.yaml").write_text(json.dumps(spec))
    return "study.yaml"


def parsed(file: str, home: str = "home") -> str:
    """With its corpus read and parsed, which a store does once for all of its studies."""
    Plan(design_of(ablate.load_study(file), home)).fixed()
    return file


def workers() -> None:
    file = study(epochs=6, seeds=4)
    one, two = (command("run", parsed(file, n), "--workers", n, home=n).seconds for n in "12")
    print(f"Four runs of six epochs: {one:.0f} s on one worker, {two:.0f} s on two, {one / two:.2f} times.")


def parsing() -> None:
    """Each contestant is a new process, and so pays for loading spaCy."""
    file, cores, seconds, made = study(), usable_cores(), [], []
    for home, count in ("one", 1), ("all", cores):
        command(file, str(count), home=home, start=("-c", PARSE))
        seconds.append(float(Path("seconds").read_text()))
        made.append({path.name: path.read_bytes() for path in Path(home, "inputs/parses").iterdir()})
    assert len(made[0]) == 3 and made[0] == made[1], "The parses differ."
    one, every = seconds
    print(
        f"Parsing NCBI-disease: {one:.1f} s on one core, {every:.1f} s on {cores}, {one / every:.2f} times, "
        f"to the same bytes. Load average: {os.getloadavg()[0]:.1f}"
    )


def overhead() -> None:
    total = command("run", parsed(study(epochs=25)), "--workers", "0", start=("-c", TIMED_STEPS)).seconds
    steps = float(Path("steps").read_text())
    print(f"One run of 25 epochs: {total:.0f} s, {1 - steps / total:.1%} of it outside the steps.")
    size = sum(file.stat().st_size for file in Path("home/runs").rglob("*") if file.is_file())
    print(f"The finished run takes {size / 1e6:.1f} MB.")
    again = command("run", "study.yaml", start=("-X", "importtime", "-m", "ablate")).seconds
    imported = {line.rpartition("|")[2].strip() for line in Path("output").read_text().splitlines()}
    print(f"The same command again: {again:.1f} s, and imports {imported & {'torch', 'spacy'} or 'neither'}.")


def many() -> None:
    variants = {f"v{n}": {"lstm": {"hidden": 2 + n}, **({"against": "v0"} if n else {})} for n in range(20)}
    base = {"model": "glove", "words": {"vectors": "random", "dim": 2}, "train": {"max_epochs": 1}}
    quiet = {"mode": "disabled"}
    file = study({"corpus": "sample", "limit": 20}, seeds=50, base=base, variants=variants, wandb=quiet)
    started, busy = time.perf_counter(), time.process_time()
    assert not running.train(ablate.load_study(file), running.RunOptions(workers=1, home="home")).failures
    wall, busy = time.perf_counter() - started, time.process_time() - busy
    print(f"1,000 trivial runs: {wall:.0f} s on one worker. The driver's CPU time: {busy:.1f} ms a run.")
    for words in ["--help"], ["status", file], ["status", file, "--json"]:
        seconds = statistics.median(command(*words).seconds for _ in range(5))
        print(f"ablate {' '.join(words)}: {seconds:.2f} s.")
    print(f"ablate report: {command('report', file).seconds:.1f} s.")


def own_corpus(train: str) -> dict[str, str]:
    Path("train.tsv").write_text(train)
    return {"name": "own", "train": "train.tsv", "dev": "ncbi-disease/dev.tsv"}


def ncbi_train() -> str:
    data.export(Path(study()), Path(), ())
    return Path("ncbi-disease/train.tsv").read_text()


def scale() -> None:
    rows = [line.partition("\t") for line in ncbi_train().splitlines()]
    counts, costs = Counter(token for token, _, _ in rows), []
    for copies in 1, 10:
        # Words that occur once are new in each copy, so that the vocabulary grows as a real one does.
        lines = [
            f"{t}{'x' * n * (counts[t] == 1)}{tab}{tag}\n" for n in range(copies) for t, tab, tag in rows
        ]
        file = study(own_corpus("".join(lines)), evaluate="dev")
        costs.append(cost := command("run", file, "--workers", "1", home=str(copies)))
        (result,) = Path(str(copies)).glob("runs/*/result.json")
        training = json.loads(result.read_text())["seconds"]
        print(f"{copies} x NCBI: {cost.seconds:.0f} s ({training:.0f} s training), {cost.megabytes:.0f} MB.")
    time_ratio, memory_ratio = costs[1].seconds / costs[0].seconds, costs[1].megabytes / costs[0].megabytes
    print(f"Reading, parsing and an epoch: {time_ratio:.1f} x the time, {memory_ratio:.1f} x the memory.")


def memory() -> None:
    print(f"Three epochs on JNLPBA: {command('run', study('jnlpba', 3), '--workers', '1').megabytes:.0f} MB.")
    sentences = ncbi_train().split("\n\n")[:1000]
    long = "\n".join("\n".join(sentences).splitlines()[:2000])
    for name, more in ("without", []), ("with", [long]):
        file = study(own_corpus("\n\n".join(sentences + more)), evaluate="dev")
        peak = command("run", file, "--workers", "1").megabytes
        print(f"1,000 sentences, {name} one of 2,000 tokens: {peak:.0f} MB.")


def main() -> None:
    parts = {part.__name__: part for part in (workers, parsing, overhead, many, scale, memory)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    names = parser.parse_args().parts or list(parts)
    if unknown := set(names) - parts.keys():
        parser.error(f"there is no part {min(unknown)}")
    logging.disable(logging.WARNING)
    if Path(mirror := os.environ.get("ABLATE_MIRROR", "?")).is_dir():
        os.environ["ABLATE_MIRROR"] = os.path.abspath(mirror)
    os.environ["ABLATE_HOME"] = "home"
    for name in names:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            parts[name]()
            sys.stdout.flush()


if __name__ == "__main__":
    main()
