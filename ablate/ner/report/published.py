"""Published test scores for the catalogue's corpora."""

import tomllib
from importlib.resources import files

from ablate.study.spec import Published


def published() -> list[Published]:
    text = files("ablate").joinpath("resources/published.toml").read_text("utf-8")
    rows = []
    for group in tomllib.loads(text)["group"]:
        origin = {"source": group.pop("source"), "protocol": group.pop("protocol")}
        for dataset, systems in group.items():
            for system, *parts, f1 in systems:
                precision, recall = parts or (None, None)
                rows.append(
                    Published(
                        system=system, dataset=dataset, precision=precision, recall=recall, f1=f1, **origin
                    )
                )
    return rows
