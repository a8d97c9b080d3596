"""Whether a user's classes can be trained as a study asks. These import the classes, and build nothing."""

from collections.abc import Collection

from ablate.errors import InputError

_PACKAGES = {"lightning": "lightning.pytorch", "pytorch_lightning": "pytorch_lightning"}
_HOOKS = {
    "LightningModule": ["training_step", "configure_optimizers", "test_step"],
    "LightningDataModule": ["train_dataloader", "val_dataloader", "test_dataloader"],
}


def package_of(cls: type, kind: str) -> str:
    """The Lightning package that the class was written against."""
    for base in cls.__mro__:
        if base.__name__ == kind and (package := _package(base)):
            return package
    raise InputError(f"{cls.__name__} is not a {kind}. Make it a subclass of one.")


def check_hooks(cls: type, kind: str, *, test: bool, unless: Collection[str] = ()) -> None:
    """`unless` are the hooks that this study has no use for."""
    package_of(cls, kind)
    for hook in _HOOKS[kind]:
        if not overrides(cls, hook) and hook not in unless and (test or not hook.startswith("test")):
            other = ", or set `evaluate: dev`" if hook.startswith("test") else ""
            raise InputError(f"{cls.__name__} has no {hook} method. Add one{other}.")


def overrides(cls: type, *hooks: str) -> bool:
    """Whether the class has a version of any of these that is neither Lightning's nor PyTorch's."""
    own = [base for base in cls.__mro__ if base.__module__.partition(".")[0] not in (*_PACKAGES, "torch")]
    return any(hook in vars(base) for base in own for hook in hooks)


def check_pair(module: type, data: type) -> None:
    ours, theirs = package_of(module, "LightningModule"), package_of(data, "LightningDataModule")
    if ours != theirs:
        raise InputError(
            f"{module.__name__} is written against {ours} and {data.__name__} against {theirs}, "
            "and Lightning cannot mix them. Import the same one in both."
        )


def _package(cls: type) -> str | None:
    return _PACKAGES.get(cls.__module__.partition(".")[0])
