"""One study file in, ablation tables with seeds and significance tests out."""

from typing import TYPE_CHECKING

from ablate.errors import InputError, RunError

__version__ = "0.1.0"
__all__ = [
    "Entity",
    "InputError",
    "Results",
    "RunError",
    "Study",
    "Tagger",
    "analyze",
    "load_model",
    "load_study",
    "load_tagger",
    "results",
    "run",
    "status",
]

if TYPE_CHECKING:
    from ablate.api.analyzing import analyze
    from ablate.api.notebook import Results, load_study, results, run, status
    from ablate.custom.lightning.loading import load_model
    from ablate.ner.api.predicting import Entity, Tagger, load_tagger
    from ablate.study.file.loading import Study
else:

    def __getattr__(name: str) -> object:
        """Imported on first use, so that `import ablate` and `ablate --help` stay instant."""
        if name not in __all__:
            raise AttributeError(f"module 'ablate' has no attribute '{name}'")
        if name in ("Entity", "Tagger", "load_tagger"):
            from ablate.ner.api import predicting

            return getattr(predicting, name)
        if name == "load_model":
            from ablate.custom.lightning.loading import load_model

            return load_model
        if name == "analyze":
            from ablate.api.analyzing import analyze

            return analyze
        from ablate.api import notebook

        return getattr(notebook, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
