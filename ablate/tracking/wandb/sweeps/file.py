"""A W&B sweep file. Its `program` is the study that the jobs belong to."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from ablate.errors import Place, SettingError, suggest
from ablate.store.results import GOALS
from ablate.study import paths
from ablate.study.design import Design
from ablate.study.file.schema import Schema, Text, validate
from ablate.study.file.wandb_spec import Name
from ablate.study.file.yaml_file import SettingsFile
from ablate.study.plan import Plan
from ablate.tracking.wandb.sweeps.jobs import CHOOSERS, choose
from ablate.tracking.wandb.sweeps.parameters import Parameter, read_parameters

log = logging.getLogger(__name__)

JOB = ["ablate", "sweep", "job", "${program}", "${args_json}"]
"""`${args}` would pass nested values as Python's repr, and `${interpreter}` is any `python`."""


class Objective(Schema):
    model_config = ConfigDict(extra="allow")

    name: str
    goal: Literal["minimize", "maximize"] = "minimize"
    target: float | None = None


class Config(Schema):
    """Keys that are not listed here are W&B's business."""

    model_config = ConfigDict(extra="allow")

    method: Literal["grid", "random", "bayes"]
    parameters: dict[str, Any]
    metric: Objective | None = None
    run_cap: Annotated[int, Field(ge=1)] | None = None
    name: Text | None = None
    description: Text | None = None
    project: Name | None = None
    entity: Name | None = None
    program: str | None = None
    command: list[Text] = Field([])


@dataclass
class SweepFile(SettingsFile):
    data: dict[str, Any]
    path: Path
    lines: dict[Place, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        with self.locating():
            for key in self.data.keys() - Config.model_fields.keys():
                if (fix := suggest(key, Config.model_fields, cutoff=0.8)).startswith("Did"):
                    raise SettingError((key,), f"unknown key. {fix}")
            self.config = validate(Config, self.data)
            self.parameters: dict[str, Parameter] = read_parameters(self.config.parameters)
            for parameter in self.parameters.values():
                if self.config.method == "grid" and parameter.grid is None:
                    raise SettingError(
                        parameter.place, "a grid takes only value, values, int_uniform and q_uniform."
                    )
            if self.config.metric and self.config.metric.name.lower().startswith("test"):
                raise SettingError(
                    ("metric", "name"), "a sweep must not choose settings by a test score. Use the dev score."
                )

    @property
    def name(self) -> str:
        return self.config.name or self.path.name.partition(".")[0]

    @property
    def runs_ablate(self) -> bool:
        """Whether its command is `ablate sweep job`, with whatever wrapper and options."""
        command, words = self.config.command, JOB[1:]
        return any(command[start : start + 2] == words[:2] for start in range(len(command))) and all(
            word in command for word in words[2:]
        )

    @property
    def overrides(self) -> list[str]:
        """The `--set` options of its command."""
        words = self.config.command if self.runs_ablate else []
        return [
            word.removeprefix("--set=")
            for before, word in zip(["", *words], words, strict=False)
            if before == "--set" or word.startswith("--set=")
        ]

    def study_path(self) -> Path:
        """Relative to the working folder, as for an agent, or else beside this file."""
        program = Path(self.config.program or "")
        if program.suffix.lower() not in (".yaml", ".yml", ".json"):
            raise self.fault(("program",), "expected a study file. Name one here, or pass --study STUDY.")
        for path in program, self.path.with_name(program.name):
            if path.is_file():
                return path
        raise self.fault(("program",), f"there is no file {program}. Change to its folder, or pass --study.")

    def for_server(self, study: Path, overrides: Sequence[str]) -> dict[str, Any]:
        command = self.config.command if self.runs_ablate else ["${env}", *JOB]
        options = [word for override in overrides for word in ("--set", override)]
        return {**self.data, "name": self.name, "program": study.as_posix(), "command": [*command, *options]}

    def unhonoured(self) -> list[str]:
        """The keys that only W&B's server can follow."""
        metric = self.config.metric
        keys = [
            *(self.config.model_extra or {}),
            *(f"metric.{key}" for key in (metric and metric.model_extra) or {}),
        ]
        return [*keys, "command"] if self.config.command and not self.runs_ablate else keys

    def check_metric(self, design: Design) -> None:
        metric, name, goal = self.config.metric, f"dev_{design.metric.name}", GOALS[design.metric.direction]
        # A job logs its score under the module's own name too.
        logged = {paths.flatten(found.settings).get("metric.dev") for found in design.untuned.values()}
        names = {name, *(logged if len(logged) == 1 else [])}
        fix = f"Write `metric: {{name: {name}, goal: {goal}}}`."
        if not metric and (self.config.method == "bayes" or "early_terminate" in self.data):
            raise self.fault(("metric",), f"this sweep needs a metric. {fix}")
        if metric and metric.name not in names:
            raise self.fault(
                ("metric", "name"), f"this study's runs are not scored by '{metric.name}'. {fix}"
            )
        if metric and metric.goal != goal:
            raise self.fault(("metric", "goal"), f"W&B would {metric.goal} {metric.name}. {fix}")

    def check_parameters(self, plan: Plan) -> None:
        """Meet now what would fail every job, or make jobs that differ in nothing."""
        for found in self.parameters.values():
            if found.warning:
                log.warning("%s", self.fault(found.place, found.warning))
        first = {key: self.parameters[key].probes[0] for key in CHOOSERS if key in self.parameters}
        variants = set()
        for key in CHOOSERS:
            parameter = self.parameters.get(key)
            for value in parameter.probes if parameter else [None]:
                with self.locating("parameters"):
                    variants.add(choose(plan, {**first, key: value})[0].variant)
            apart = key in ("dataset", "fold") and parameter and len(parameter.probes) > 1
            if apart and (self.config.method == "bayes" or "early_terminate" in self.data):
                raise self.fault(
                    ("parameters", key),
                    f"bayes and early_terminate would favour the easiest {key}. Make a sweep for each.",
                )
        for path, parameter in self.parameters.items():
            if path not in CHOOSERS:
                self._check_setting(plan.design, sorted(variants), path, parameter)

    def _check_setting(self, design: Design, variants: list[str], path: str, parameter: Parameter) -> None:
        """Each value must suit some job: beside the untuned settings, or beside the other parameters'."""
        others = {key: p.drawn(p.probes[-1]) for key, p in self.parameters.items() if key not in CHOOSERS}
        used = False
        for value in parameter.probes:
            faults = []
            near = parameter.drawn(value)
            # The bound itself comes first, so that a refusal quotes the file.
            points = [{path: value}, *([] if near == value else [{path: near}]), others | {path: near}]
            for variant in variants:
                for point in points:
                    try:
                        resolved = design.resolve(variant, point)
                        design.task.check(resolved)
                    except SettingError as error:
                        faults.append(error)
                    else:
                        used |= any(design.task.uses(resolved, leaf) for leaf in paths.flatten({path: value}))
            if len(faults) == len(variants) * len(points):
                raise self.fault(parameter.place, faults[0].problem)
        if not used:
            raise self.fault(
                parameter.place, f"{' and '.join(variants)} would not use this setting. Remove it."
            )
