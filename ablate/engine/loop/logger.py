"""The Lightning logger that every Trainer gets. It takes the calls of TensorBoard's and W&B's loggers too."""

import numbers
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ablate.tracking.protocol import Media

Sink = Callable[[Mapping[str, Any]], None]


def scalar(value: Any) -> float | None:
    """The value of a number, or of a tensor or array that holds one."""
    if getattr(value, "shape", None) in ((), (1,)):
        value = value.item()
    return float(value) if isinstance(value, numbers.Real) else None


def split(values: Mapping[str, Any], prefix: str = "") -> tuple[dict[str, float], dict[str, Any]]:
    """The numbers and all else. The keys of an inner mapping are joined on with a slash."""
    scalars, others = {}, {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            inner = split(value, f"{prefix}{name}/")
            scalars.update(inner[0])
            others.update(inner[1])
        elif (number := scalar(value)) is not None:
            scalars[f"{prefix}{name}"] = number
        else:
            others[f"{prefix}{name}"] = value
    return scalars, others


def logger_for(lightning: Any, folder: Path, sink: Sink = lambda values: None) -> Any:
    return type("RunLogger", (RunLogger, lightning.loggers.Logger), {})(folder, sink)


class RunLogger:
    """Hands all that is logged to `sink`, which places it by the Trainer's own step."""

    name, version = "logs", ""

    def __init__(self, folder: Path, sink: Sink) -> None:
        self.folder, self.sink = folder, sink
        self.experiment = LoggerExperiment(self)

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    @property
    def log_dir(self) -> str:
        (path := self.folder / self.name).mkdir(parents=True, exist_ok=True)
        return str(path)

    root_dir = log_dir

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        self.sink(metrics)

    def log_image(self, key: str, images: list[Any], step: int | None = None, **each: list[Any]) -> None:
        self.sink(
            {
                key: [
                    Media("image", image, {k: v[i] for k, v in each.items()})
                    for i, image in enumerate(images)
                ]
            }
        )

    def log_table(
        self, key: str, columns: Any = None, data: Any = None, dataframe: Any = None, step: int | None = None
    ) -> None:
        self.sink({key: Media("table", None, {"columns": columns, "data": data, "dataframe": dataframe})})

    log_text = log_table

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """A run's settings are recorded with it already."""

    log_audio = log_video = watch = log_hyperparams

    def __reduce__(self) -> tuple[Any, ...]:
        # A module that is copied or sent to a loader's worker may hold its Trainer, and so this.
        return _Ignored, ()


class LoggerExperiment:
    """Both a SummaryWriter and a W&B run. What has no method here is accepted, and dropped."""

    def __init__(self, logger: RunLogger) -> None:
        self._logger = logger
        self.id = self.name = logger.folder.name
        self.summary: dict[str, Any] = {}

    @property
    def log_dir(self) -> str:
        return self._logger.log_dir

    dir = log_dir

    def get_logdir(self) -> str:
        return self.log_dir

    def log(self, data: Mapping[str, Any], *_: Any, **__: Any) -> None:
        self._logger.sink(data)

    def add_scalar(self, tag: str, scalar_value: Any, *_: Any, **__: Any) -> None:
        self.log({tag: scalar_value})

    def add_scalars(self, main_tag: str, tag_scalar_dict: Mapping[str, Any], *_: Any, **__: Any) -> None:
        self.log({main_tag: tag_scalar_dict})

    def add_image(self, tag: str, img_tensor: Any, *_: Any, **__: Any) -> None:
        self.log({tag: Media("image", img_tensor, {})})

    def add_histogram(self, tag: str, values: Any, *_: Any, **__: Any) -> None:
        self.log({tag: Media("histogram", values, {})})

    def add_text(self, tag: str, text_string: str, *_: Any, **__: Any) -> None:
        self.log({tag: text_string})

    def __getattr__(self, name: str) -> Any:
        return getattr(_Ignored(), name)


class _Ignored:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: Any, **__: Any) -> Any:
        return self

    __getitem__ = __setitem__ = __call__
