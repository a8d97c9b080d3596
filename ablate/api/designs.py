"""Give a study its task."""

import pkgutil
from pathlib import Path

from ablate.study.design import Design
from ablate.study.loading import Study
from ablate.study.store import Store


def design_of(study: Study, home: str | Path | None = None) -> Design:
    task = pkgutil.resolve_name("ablate.ner.task:NerTask")
    return Design(study, task(Store(home), study.folder))
