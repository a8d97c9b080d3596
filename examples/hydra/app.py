"""Fit a noisy sine curve with ridge regression on random features."""

import logging

import hydra
import numpy as np

log = logging.getLogger(__name__)


@hydra.main(version_base="1.3", config_path="conf", config_name="config")
def main(config):
    source = np.random.default_rng(0)  # The same data for every seed.
    x = source.uniform(-3, 3, (3, config.points, 1))
    y = np.sin(2 * x[..., 0]) + source.normal(0, 0.3, x.shape[:2])
    random, width = np.random.default_rng(config.seed), config.model.width
    activation = hydra.utils.get_object(config.model.activation)
    train, val, test = activation(x * random.normal(0, 2, width) + random.uniform(-3, 3, width))
    weights = np.linalg.solve(train.T @ train + config.ridge * np.eye(width), train.T @ y[0])
    log.info("validation error %.6f", np.mean((val @ weights - y[1]) ** 2))
    log.info("test error %.6f", np.mean((test @ weights - y[2]) ** 2))


if __name__ == "__main__":
    main()
