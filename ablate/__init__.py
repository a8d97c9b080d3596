"""One study file in, ablation tables with seeds and significance tests out."""

__version__ = "0.1.0"
