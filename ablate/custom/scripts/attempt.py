"""One attempt at a run of a command or a function, from its arguments to its scores."""

import csv
import json
import os
import re
import signal
import sys
import time
from contextlib import suppress
from importlib.util import cache_from_source
from itertools import takewhile
from pathlib import Path
from typing import Any

from ablate.custom.scripts import command_line, process
from ablate.custom.scripts.output import records
from ablate.custom.scripts.output.readings import Point, Readings
from ablate.custom.scripts.output.records import PER_EXAMPLE, Record
from ablate.custom.scripts.output.result_files import ResultFiles
from ablate.custom.scripts.settings import STDOUT, ScriptSettings
from ablate.errors import Halt, RunError
from ablate.store.files import read_json, remove, to_backup, write_bytes, write_json
from ablate.store.results import Epoch, Job, Progress, Scores, Training
from ablate.store.run_folder import RunFolder
from ablate.study.workspace import Host, Pinned
from ablate.usercode import sources

REPORTED = "reported.json"
"""The last of each value. Only scoring on test reads it, so `evaluate: dev` shows no test score."""
_STEPS = "steps.json"
_REWRITTEN = (
    "While the run was under way, {} was rewritten, with the same content as when the run started. If that "
    "undid an edit, the run may have read it: delete the run's folder."
)
_NO_SPLIT = (
    "'{0}' names no split, and is treated as the test score. If it is, state `metric.test: {0}`. If it is "
    "a validation score, state `metric.dev: {0}` and `evaluate: dev`."
)
_LINE = re.compile(r"([^\r\n]+)(\r(?!\n))?")


def environment_path(path: str) -> str:
    """`python`, `torchrun` and the like are those of ablate's environment, even if that is not activated."""
    return os.pathsep.join([os.path.dirname(sys.executable), path])


def test_scores(settings: ScriptSettings, folder: RunFolder) -> Scores:
    reported = read_json(folder.path / REPORTED)
    try:
        return Readings(settings.metric, reported["values"]).scores("test")
    except RunError as error:
        raise RunError(_with_lines(str(error), reported["last_lines"])) from None


class Attempt:
    def __init__(self, job: Job, options: dict[str, Any], folder: RunFolder, host: Host) -> None:
        """`options` are the variant's and the dataset's."""
        self.settings, self.options = ScriptSettings.model_validate(job.settings), options
        self.job, self.folder, self.host = job, folder, host
        self.patterns = {name: re.compile(text, re.M) for name, text in self.settings.patterns.items()}
        self.printed = Readings(self.settings.metric)
        self.overwritten: Record = {}
        self.indented = records.Indented()
        self.returned = folder.path / "returned.jsonl"
        """What a function returns or yields."""
        self.files = ResultFiles(folder.out, self.settings.results, job.seed)
        self.earlier, self.earlier_steps = folder.progress(), []
        with suppress(FileNotFoundError, ValueError):
            self.earlier_steps = read_json(folder.path / _STEPS)["steps"]
        self.curve: list[Epoch] = []
        self.pinned: dict[str, Pinned] = {}
        """The covered files as they were when the script started."""
        self.resumed_from, self.began, self.next_look = 0, time.monotonic(), 0.0

    def run(self) -> Training:
        """Raises RunError if the script fails, and Halt if its code is not what the run's id covers."""
        if changed := self.host.workspace.changed():
            raise Halt(_edited(changed))
        self.pinned = dict(self.host.workspace.files)
        resumes = self.folder.out.is_dir() and any(self.folder.out.iterdir())
        with self.folder.log.open("ab", buffering=0) as log:
            process.wait_for_earlier(log)
            self.folder.out.mkdir(exist_ok=True)
            self.files.retire()
            _forget_old_bytecode(self.pinned)
            for leftover in self.returned, self.folder.path / REPORTED:
                remove(leftover)
            arguments, env = self._invocation()
            output = process.Output(log, self._read, self._overflow)
            try:
                code = process.run(arguments, Path(self.host.workspace.folder), env, output, self._tick)
            except OSError as error:
                if error.filename != arguments[0]:
                    raise
                raise Halt(f"Cannot run {arguments[0]}: {error.strerror}.") from None
        self._check_code()
        try:
            self._publish(self.printed.points)
            if code:
                with suppress(RunError):  # So that whether it is pruned does not depend on timing.
                    self._publish(self._readings(growing=True).points)
                raise RunError(_ending(code, self.printed))
            self.files.require()
            readings = self._readings()
            self._publish(readings.points)
            training = self._training(readings)
        except RunError as error:
            hint = f" An earlier attempt's files are in {self.folder.out}: delete it to start afresh."
            lines = output.last_lines() if self.host.tested else self._masked(output.last_lines())
            raise RunError(_with_lines(f"{error}{hint * resumes}", lines)) from None
        write_json(self.folder.path / REPORTED, {"values": readings.last, "last_lines": output.last_lines()})
        for leftover in self.folder.path / _STEPS, self.returned:
            remove(leftover)
        return training

    def _training(self, readings: Readings) -> Training:
        only_test = self.host.tested and readings.lacks_only_dev() and not self.earlier.curve
        dev = None if only_test else readings.scores("dev")
        if self.host.tested and readings.name("test") in readings.last:
            readings.scores("test")  # One that is amiss fails the training, which the next command repeats.
        now = self.host.workspace.files
        # With another digest, it was an edit to comments, which is still there.
        rewritten = [
            Path(name).name
            for name, then in self.pinned.items()
            if now[name] != then and now[name].digest == then.digest
        ]
        warnings = [_REWRITTEN.format(", ".join(rewritten[:5]))] if rewritten else []
        if (name := readings.name("test")) == self.settings.metric.name != self.settings.metric.test:
            warnings.append(_NO_SPLIT.format(name))
        warnings += readings.doubts()
        size = readings.last.get("parameters")
        return Training(
            dev=dev,
            curve=self.curve,
            epochs=len(self.curve),
            parameters=int(size) if size and size % 1 == 0 else None,
            resumed_from_epoch=self.resumed_from,
            warnings=warnings,
        )

    def _invocation(self) -> tuple[list[str], dict[str, str]]:
        settings, out, env = self.settings, str(self.folder.out), dict(self.host.environment)
        env["PATH"] = environment_path(env.get("PATH", os.defpath))
        if settings.function:
            subfolder, module, function = sources.split(settings.function)
            folder = Path(self.host.workspace.folder)
            call = {"module": module, "function": function, "seed": self.job.seed, "options": self.options}
            places = {
                "path": [str(folder / Path(subfolder).expanduser()), str(folder), *sys.path],
                "out": out,
                "results": str(self.returned),
            }
            write_json(order := self.folder.path / ".call.json", call | places)
            return [sys.executable, "-P", str(Path(__file__).with_name("call.py")), str(order)], env
        words, config = command_line.split(settings.command or ""), self.folder.path / "options.json"
        if "config" in command_line.placeholders(words):
            write_bytes(config, json.dumps(self.options, indent=1, sort_keys=True).encode())
        values = {"seed": str(self.job.seed), "out": out, "config": str(config)}
        own, arguments = command_line.expand(words, self.options, settings.style, values)
        if arguments[0] in ("python", "python3") and "PATH" not in own:
            arguments[0] = sys.executable
        return arguments, env | own

    def _read(self, text: str, stdout: bool) -> None:
        objects = stdout and STDOUT in self.settings.results
        objects = objects and ("{" in text or "}" in text or bool(self.indented.lines))
        matching = bool(self.patterns) and records.may_match(text, self.patterns)
        for line, overwritten in _LINE.findall(text) if objects or matching else ():
            found = list(records.in_line(self.indented.whole(line))) if objects else []
            if self.patterns:
                found = [{k: v for k, v in record.items() if k not in self.patterns} for record in found]
            if matching and (record := records.by_patterns(line, self.patterns)):
                # A progress bar shows the same values again and again.
                found += [record] if record != self.overwritten else []
                self.overwritten = record if overwritten else {}
            for record in found:
                self.printed.add(record)
                self._hand_on(record)

    def _hand_on(self, record: Record) -> None:
        shown = {k: v for k, v in record.items() if isinstance(v, float) and not self.printed.of_test(k)}
        if shown:
            self.host.on_values(shown)

    def _overflow(self, part: bytes) -> None:
        names = self.settings.metric.name, self.printed.name("dev"), self.printed.name("test"), PER_EXAMPLE
        keys = (f"{name}{quote}:".encode() for name in names for quote in "\"'")
        if STDOUT in self.settings.results and any(key in part for key in keys):
            raise RunError(
                f"It printed its results in a line of over {process.MAX_LINE >> 20} MB. "
                "Write them to a file in {out}, and name that in `results`."
            )

    def _readings(self, *, growing: bool = False) -> Readings:
        """The files' values over the printed ones. The curve is that of the first source that has one."""
        printed = self.printed
        whole = Readings(
            printed.metric, dict(printed.last), printed.points, printed.varied, dict(printed.blanks)
        )
        for path in [*self.files.found(), *filter(Path.exists, [self.returned])]:
            if growing and path.suffix == ".json":  # It is rewritten, and may hold only the latest value.
                break
            own = Readings(self.settings.metric)
            try:
                for record in records.in_file(path, growing=growing):
                    own.add(record)
                    if not growing:
                        self._hand_on(record)
            except (ValueError, RecursionError, FileNotFoundError, csv.Error) as error:
                raise RunError(f"{path} is neither JSON, JSON Lines nor CSV: {error}.") from None
            whole.last |= own.last
            whole.blanks |= own.blanks
            whole.varied |= own.varied
            whole.points = whole.points or own.points
        return whole

    def _tick(self) -> None:
        if (now := time.monotonic()) < self.next_look:
            return
        self._check_code()
        points = self.printed.points
        if not points:
            with suppress(RunError):
                points = self._readings(growing=True).points
        self.next_look = now + 20 * (time.monotonic() - now)  # Many or large files are looked at less often.
        self._publish(points)

    def _check_code(self) -> None:
        if changed := self.host.workspace.changed():
            # Its checkpoints may be of either version, and no attempt may resume from them.
            remove(self.folder.path / "progress.json")
            kept = to_backup(self.folder.out)
            raise Halt(
                f"{_edited(changed)} The run that was under way is not stored. Its files are in {kept}."
            )

    def _publish(self, points: list[Point]) -> None:
        if not points:
            return
        # A script that resumes goes on from a later epoch or step, and its curve from the earlier attempt's.
        earlier = zip(self.earlier_steps, self.earlier.curve, strict=False)
        first = points[0].step
        kept = [Point(step, e.loss, e.dev) for step, e in earlier if len(step) == len(first) and step < first]
        points, self.resumed_from = [*kept, *points], len(kept)
        curve = [Epoch(epoch=n, loss=point.loss, dev=point.dev) for n, point in enumerate(points, 1)]
        if curve != self.curve:
            known = takewhile(lambda pair: pair[0] == pair[1], zip(curve, self.curve, strict=False))
            start = len(list(known)) + 1
            self.curve = curve
            write_json(self.folder.path / _STEPS, {"steps": [point.step for point in points]})
            self.folder.advance(Progress(curve=curve, seconds=self.seconds))
            self.host.on_curve(curve, start)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began + (self.earlier.seconds if self.resumed_from else 0)

    def _masked(self, lines: list[str]) -> list[str]:
        """A failure's reason goes into the report and the search."""
        patterns = [pattern for name, pattern in self.patterns.items() if self.printed.of_test(name)]
        shown = []
        for line in lines:
            named = (
                any(map(self.printed.of_test, re.findall(r"[\w/.-]+", line[:2000]))) and 'File "' not in line
            )
            hidden = named or any(pattern.search(line) for pattern in patterns)
            shown.append(re.sub(r"(?<![\w/.-])-?\d[\d.]*(e-?\d+)?", "#", line) if hidden else line)
        return shown


def _forget_old_bytecode(files: dict[str, Pinned]) -> None:
    """Python misses an edit that keeps a file's size and falls in the same second as the one before."""
    for name, pinned in files.items():
        with suppress(OSError):
            if (
                name.endswith(".py")
                and os.stat(cached := cache_from_source(name)).st_mtime_ns < pinned.times[0]
            ):
                os.unlink(cached)


def _edited(path: str) -> str:
    if not os.path.exists(path):
        return (
            f"{path} is gone, or is not on this machine. Every worker needs the study's folder at that path."
        )
    return (
        f"{path} has changed since the study started, and it is part of the runs' ids. Run the study again "
        "to use the new version, or undo the edit to go on. If the script itself writes this file, list it "
        "under `code` with `!` in front."
    )


def _ending(code: int, printed: Readings) -> str:
    how = f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
    how = "was killed, perhaps for lack of memory" if code == -9 else how
    return f"It {how}." + (f" It had reported {printed.names()}." if printed.last else "")


def _with_lines(reason: str, lines: list[str]) -> str:
    shown = [f"  {line[:300]}" for line in lines]
    return "\n".join([f"{reason} Its output ends:", *shown]) if lines else f"{reason} It printed nothing."
