"""W&B sweeps: export a study's search, register it, work on it, or run it here."""

import io
import json
import logging
import os
import signal
import sysconfig
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ablate.api.designs import design_of
from ablate.api.running import Finished, RunOptions, keeping_environment, reported
from ablate.engine.messages import request_for
from ablate.engine.runner import Runner
from ablate.errors import InputError, RunError, SettingError
from ablate.store.files import write_bytes
from ablate.store.store import Store
from ablate.study.file.loading import Study, load
from ablate.study.file.wandb_spec import WandbSpec
from ablate.study.file.yaml_file import read_yaml
from ablate.study.plan import Plan
from ablate.tracking.trackers import trackers_of
from ablate.tracking.wandb import client
from ablate.tracking.wandb.sweeps import agent as sweep_agent
from ablate.tracking.wandb.sweeps import export as sweep_export
from ablate.tracking.wandb.sweeps import local as sweep_local
from ablate.tracking.wandb.sweeps.file import SweepFile
from ablate.tracking.wandb.sweeps.jobs import plan_job, stored_manifest

log = logging.getLogger(__name__)

_LOCALLY = ", or run the sweep with no server: ablate sweep run FILE"


@dataclass(frozen=True)
class Sweep:
    file: SweepFile
    study: Study
    for_server: dict[str, Any]


def export(
    study: Study, *, variant: str | None = None, dataset: str | None = None, fold: int | None = None
) -> str:
    """The text of a W&B sweep file for the study's `search:`."""
    return sweep_export.as_text(_exported(study, variant, dataset, fold).data)


def load_sweep(path: Path, study_path: Path | None = None, overrides: Sequence[str] = ()) -> Sweep:
    """From a W&B sweep file, or from a study with a `search:`. The file's project and entity come first."""
    data, lines = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected a W&B sweep, with `method:` and `parameters:`.")
    if not data.keys() & {"method", "parameters", "program"}:
        if study_path:
            raise InputError(f"--study {study_path}: {path} is a study itself. Name only one.")
        study = load(path, overrides)
        file = _exported(study, None, None, None)
        return Sweep(file, study, file.data)
    file = SweepFile(data, path, lines)
    study_path = study_path or file.study_path()
    names = file.config.model_dump(include={"project", "entity"}, exclude_none=True)
    stated = load(study_path).spec.wandb.model_dump()
    where = [f"wandb.{key}={json.dumps(name)}" for key, name in names.items() if name != stated[key]]
    study = load(study_path, [*file.overrides, *where, *overrides])
    return Sweep(file, study, file.for_server(study_path, overrides))


@keeping_environment()
def create(sweep: Sweep) -> str:
    """Check the sweep, register it with W&B, and give its id as ENTITY/PROJECT/ID."""
    design = design_of(sweep.study)
    sweep.file.check_metric(design)
    store, spec = design.task.store, design.spec.wandb
    client.require_key(store, _LOCALLY)
    sweep.file.check_parameters(Plan(design, dry=True))
    wandb, config = client.client(store), sweep.for_server | {"project": spec.project}
    if spec.entity:
        config["entity"] = spec.entity
    try:
        with redirect_stdout(io.StringIO()):
            name = client.in_time(lambda: wandb.sweep(config, entity=spec.entity, project=spec.project))
    except Exception as error:
        raise RunError(f"W&B did not register the sweep: {client.describe(error)}.") from None
    # W&B leaves the entity that the server chose in its variable.
    return "/".join(filter(None, [os.environ.get("WANDB_ENTITY"), spec.project, name]))


@keeping_environment()
def agent(sweep_id: str, *, count: int | None = None) -> None:
    """W&B's own agent, with its files in the store, and with this installation's `ablate` for its jobs."""
    if not 1 <= len(parts := sweep_id.split("/")) <= 3 or not all(parts):
        raise InputError(f"{sweep_id}: expected ENTITY/PROJECT/ID, as `ablate sweep create` printed it.")
    store = Store()
    client.require_key(store, _LOCALLY)
    wandb = client.client(store)
    os.environ.setdefault("WANDB_PROJECT", WandbSpec().project)
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    problems = []

    def listen(record: logging.LogRecord) -> bool:
        if record.getMessage().startswith("Stop: "):  # The agent's next step is a SIGTERM to that job.
            write_bytes(client.stop_mark(store, record.getMessage().removeprefix("Stop: ")), b"")
        if record.levelno >= logging.ERROR and "shutting down" in record.getMessage():
            problems.append(record.getMessage())
        return False

    logging.getLogger("wandb.wandb_agent").addFilter(listen)
    # Left to itself, the agent would wait in silence for its job. The job ends when it finds its agent gone.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: os._exit(128 + number))
    log.info("Running an agent for the sweep %s. Ctrl-C stops it, and keeps the finished epochs.", sweep_id)
    try:
        wandb.agent(sweep_id, count=count)
    except Exception as error:
        raise RunError(f"W&B's agent failed: {client.describe(error)}.") from None
    if problems:
        raise RunError(f"W&B's agent gave up. {problems[0]}")


@keeping_environment()
def job(study: Study, parameters: str, *, device: str = "auto") -> list[str]:
    """Carry out the job that an agent asked for, with `parameters` in JSON. Gives its failure, if any."""
    if not (sweep := os.environ.get("WANDB_SWEEP_ID")):
        raise InputError("A W&B agent starts this command. Use `ablate sweep agent` or `ablate sweep run`.")
    try:
        values = dict(json.loads(parameters))
    except (ValueError, TypeError):
        raise InputError(f"Expected JSON, but found {parameters!r}. Pass ${{args_json}}.") from None
    start_executor = RunOptions(1, device).executor(study)
    plan = Plan(design_of(study))
    try:
        run = plan_job(plan, sweep, values)
    except SettingError as error:
        raise InputError(f"The sweep {sweep} asked for {parameters}: {error}") from None
    request = request_for(run, plan.design, device)
    spec = study.spec.wandb.model_copy(update={"mode": "online"}).in_effect()
    outcome = sweep_agent.carry_out(request, spec, stored_manifest(plan), start_executor)
    return [f"{request.title}: {outcome.reason}"] if outcome.state in ("failed", "lost") else []


@keeping_environment()
def run(sweep: Sweep, options: RunOptions, *, count: int | None = None) -> Finished:
    """Run the sweep here, through Optuna, and write the study's report."""
    study, file = sweep.study, sweep.file
    design = design_of(study, options.home)
    file.check_metric(design)
    jobs = sweep_local.budget(file, count)
    start_executor = options.executor(study)
    store = design.task.store
    trackers = trackers_of(design)
    backlog, plan = options.backlog(design), Plan(design)
    file.check_parameters(plan)
    if keys := file.unhonoured():
        log.warning("%s: with no server, these keys are ignored: %s.", file.path, ", ".join(keys))
    manifest = stored_manifest(plan)
    local = sweep_local.LocalSweep(file, plan, manifest, jobs)
    with Runner(store, start_executor, trackers, backlog, options.workers) as runner:
        local.run(runner, options.device)
        runner.finish_inputs()
    return reported(
        study, Finished(stored_manifest(plan), store, trackers, list(dict.fromkeys(local.failures)))
    )


def _exported(study: Study, variant: str | None, dataset: str | None, fold: int | None) -> SweepFile:
    if not study.spec.search or not study.path:
        raise study.fault(
            (), "it has no `search:`. Add one, as in `search: {space: {train.lr: [1e-3, 2e-3]}}`."
        )
    design = design_of(study)
    with study.locating("datasets"):
        datasets = design.task.load(study.spec.datasets)
    return SweepFile(sweep_export.export(design, datasets, variant, dataset, fold), study.path)
