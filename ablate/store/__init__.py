"""The record on disk: inputs by digest, runs, manifests, caches and downloads."""
