"""Carry out one request. Every executor calls this, and calling it twice does no harm."""

import errno
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple, TextIO

from filelock import Timeout

from ablate.engine import launching, machine
from ablate.engine.messages import Outcome, RunRequest
from ablate.engine.pruning import Pruned
from ablate.engine.recording import LoopRecorder
from ablate.errors import Halt, InputError, RunError
from ablate.store.files import DRAFTS, NewerFormat, disk_fault, remove, write_json
from ablate.store.results import REVISION, Epoch, Result
from ablate.store.run_folder import RunFolder
from ablate.store.store import Store
from ablate.study.task import Task
from ablate.tasks import class_of
from ablate.tracking.protocol import RunLog
from ablate.usercode import modules

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ACCESS = (errno.EROFS, errno.EACCES, errno.EPERM, errno.EIO, errno.ESTALE)


class Flaw(NamedTuple):
    """Why a stored step must be made again."""

    warning: str
    of_training: bool
    test: str | None = None
    """Else the key of the scoring that is at fault."""


class _Overdue(BaseException):
    """No `except Exception` in a user's code may swallow it."""


def _task(request: RunRequest) -> Task:
    return class_of(request.job.task, request.job.family)(Store(request.home))


def flaw(request: RunRequest) -> Flaw | None:
    task, run_id = _task(request), request.job.id
    folder = task.store.run(run_id)
    if reason := task.wrong(run_id):
        return Flaw(f"{request.title}: the stored run {run_id} is trained again, since {reason}.", True)
    if folder.packed():
        whole = folder.complete(request.ref) and not any(map(folder.damaged, request.ref.scorings))
        lacks = f"{request.title}: its stored run came in a pack, with no weights, so it is trained again."
        return None if whole else Flaw(lacks, True)
    for test in request.ref.scorings:
        if not (path := folder.damaged(test)) and folder.done():
            step = test if folder.done(test) else None
            path = task.damaged_file(folder.result(step), step)
        if path:
            return Flaw(f"{path} was damaged, and is rebuilt.", path.parent == folder.path, test)
    return None


def settled(request: RunRequest) -> Outcome | None:
    """The outcome, if the store already holds it. A stored curve meets the pruner just as a new one would."""
    folder = Store(request.home).run(request.job.id)
    if flaw(request):
        return None
    if request.pruner:
        try:
            request.pruner.check(folder.result().curve if folder.done() else folder.progress().curve)
        except Pruned as pruned:
            return Outcome(state="pruned", pruned_at=pruned.epoch)
    if request.workspace and not request.test and folder.done() and not folder.result().dev:
        return Outcome(state="failed", reason="It reported a test score, and no dev score.")
    return Outcome(state="done") if folder.complete(request.ref) else None


def execute(request: RunRequest, *, supervised: bool = True) -> Outcome:
    """A `supervised` process sends all that it prints to the run's log, and another keeps its time."""
    folder = Store(request.home).run(request.job.id)
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        with folder.lock().acquire(blocking=False):
            return settled(request) or _attempt(request, folder, supervised)
    except Timeout:
        return Outcome(state="busy")
    except (OSError, NewerFormat) as error:
        return _halted(error, request)
    except SystemExit as error:
        # Lightning answers Ctrl-C by exiting with 1, which here means that a run has failed.
        raise (error.__context__ if isinstance(error.__context__, KeyboardInterrupt) else error) from None


def _attempt(request: RunRequest, folder: RunFolder, supervised: bool) -> Outcome:
    folder.forget_failure()
    for _ in request.ref.scorings:
        if (found := flaw(request)) and found.of_training:
            folder.forget_training()
        elif found:
            remove(folder.step(found.test))
    if not folder.done():
        write_json(folder.path / "job.json", request.job.model_dump())
        folder.history.begin()
    warnings: list[str] = []
    with (
        folder.log.open("a", encoding="utf-8", buffering=1) as log,
        _output_to(log) if supervised else nullcontext(),
    ):
        mirrors = [tracker.start(request) for tracker in request.trackers]
        try:
            with nullcontext() if supervised else _time_limit(request, warnings):
                _work(request, folder, mirrors, warnings)
            outcome = Outcome(state="done")
        except Pruned as pruned:
            outcome = Outcome(state="pruned", pruned_at=pruned.epoch)
        except (Exception, SystemExit, _Overdue) as error:
            if isinstance(error, SystemExit) and not modules.raised_by_user(error):
                raise
            outcome = _after(error, request)
            try:
                if request.workspace and isinstance(error, RunError | Halt | _Overdue):
                    print(outcome.reason.partition("\n")[0].removesuffix(" Its output ends:"), file=log)
                else:
                    traceback.print_exc(file=log)
                if outcome.state == "failed":
                    folder.fail(outcome.reason)
            except OSError as unwritten:
                outcome = outcome if outcome.state == "halted" else _halted(unwritten, request)
        result = folder.result(request.ref.test) if outcome.state == "done" else None
        for mirror in mirrors:
            warnings += mirror.finish(outcome, result)
    outcome.warnings += warnings
    return outcome


def _check_needs(request: RunRequest) -> None:
    for run_id in request.job.needs:
        if not (needed := Store(request.home).run(run_id)).done():
            reason = needed.failure()
            raise RunError(
                f"It needs the run {run_id}, which " + (f"failed: {reason}" if reason else "is missing.")
            )


def _work(request: RunRequest, folder: RunFolder, mirrors: list[RunLog], warnings: list[str]) -> None:
    if folder.done() and mirrors:
        for row in folder.history.with_curve(folder.result().curve, request.metric.name):
            for mirror in mirrors:
                mirror.log(*row)
    if request.workspace:
        launching.work(request, _task(request), mirrors, warnings)
        return
    _check_needs(request)
    from ablate.engine.loop.fit import LightningLoop, check_restored, set_up

    job, task = request.job, _task(request)
    device = machine.pick_device(request.device)

    recorder = LoopRecorder(request, folder, mirrors)

    def on_epoch(curve: list[Epoch]) -> None:
        recorder.on_epoch(curve, *loop.place() if loop.place else (0, 0))
        for mirror in mirrors:
            mirror.log_curve(curve)
        if request.pruner:
            request.pruner.check(curve, start=len(curve))

    @contextmanager
    def user_code(log: Callable[[Mapping[str, Any]], None] | None = None) -> Iterator[None]:
        with ExitStack() as stack:
            for mirror in mirrors if request.isolated else []:
                stack.enter_context(mirror.hosting(log))
            with modules.scope():
                yield

    if not folder.done():
        set_up(job)
        loop = LightningLoop(job, folder, request.metric, device, on_epoch, warnings.append, task.unresumable)
        loop.on_log, loop.on_media = recorder.log, recorder.media
        with closing(recorder), user_code(loop.log):
            training = task.train(job, loop)
            training.warnings += modules.uncovered()
        check_restored(task, training, job, request.metric)
        warnings += [f"{request.title}: {warning}" for warning in training.warnings]
        folder.finish(
            Result(
                **job.model_dump(),
                **training.model_dump(),
                metric=request.metric,
                seconds=folder.progress().seconds or loop.seconds,
                device=device,
                hardware=machine.hardware(device),
                versions=machine.versions(),
                revision=REVISION,
                basis=task.basis(job.needs),
            )
        )
    for leftover in folder.checkpoint, *folder.path.glob(DRAFTS):
        remove(leftover)
    for test in filter(None, (request.test, *request.also_test)):
        if folder.done(test.key):
            continue
        set_up(job)
        with user_code():
            scores = task.score(job, test, device)
            uncovered = modules.uncovered()
        scored = folder.result().model_copy(update={"test": scores, "test_inputs": test.inputs})
        doubts = [doubt for doubt in uncovered if doubt not in scored.warnings]
        scored.warnings += doubts
        warnings += [f"{request.title}: {doubt}" for doubt in doubts]
        folder.finish(scored, test.key)


@contextmanager
def _time_limit(request: RunRequest, warnings: list[str]) -> Iterator[None]:
    """By an alarm, which Python hears only between its own instructions, and only in the main thread."""

    def ring(number: int, frame: object) -> None:
        raise _Overdue

    if not request.timeout_minutes:
        yield
    elif os.name != "posix" or threading.current_thread() is not threading.main_thread():
        warnings.append("`timeout_minutes` cannot be enforced here with --workers 0. Use --workers 1.")
        yield
    else:
        if not request.workspace:
            import ablate.engine.loop.fit  # noqa: F401  An interrupted import of torch breaks it for good.

        before = signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, 60 * request.timeout_minutes)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)


@contextmanager
def _output_to(log: TextIO) -> Iterator[None]:
    """By descriptor, since libraries hold on to the streams that they found when imported."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    for descriptor in originals:
        os.dup2(log.fileno(), descriptor)
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


def _after(error: BaseException, request: RunRequest) -> Outcome:
    """Only a run's own fault fails it: a search would remember the failure, and choose other trials."""
    for cause in _causes(error):
        if isinstance(cause, _Overdue):
            return Outcome(state="failed", reason=request.overdue)
        if isinstance(cause, Halt):
            return Outcome(state="halted", reason=str(cause))
        if fault := machine.device_fault(cause):
            first_line = str(cause).strip().partition("\n")[0].rstrip(".")
            return Outcome(state="lost", reason=f"Its device failed ({first_line}).", device_fault=fault)
        if isinstance(cause, NewerFormat) or (isinstance(cause, OSError) and _of_the_disk(cause, request)):
            return _halted(cause, request)
        # PyTorch raises a plain RuntimeError on a CPU.
        named = type(cause).__name__.endswith("MemoryError")
        if named or (isinstance(cause, RuntimeError) and "can't allocate memory" in str(cause)):
            return Outcome(state="lost", reason="Its worker ran out of memory.")
    known = isinstance(error, RunError | InputError)
    return Outcome(state="failed", reason=str(error) if known else modules.explain(error))


def _causes(error: BaseException | None) -> list[BaseException]:
    """`torch.save`, for one, reports a full disk as a RuntimeError."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _of_the_disk(error: OSError, request: RunRequest) -> bool:
    ours = str(error.filename).startswith(request.home + os.sep)
    return error.errno in _NO_ROOM or (ours and error.errno in _NO_ACCESS)


def _halted(error: OSError | NewerFormat, request: RunRequest) -> Outcome:
    return Outcome(
        state="halted", reason=disk_fault(error, request.home) if isinstance(error, OSError) else str(error)
    )
