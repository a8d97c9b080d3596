"""Hyperparameter searches, through Optuna."""
