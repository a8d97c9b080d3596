from tests.study.bench import bench, toy, undrawn

__all__ = ["bench", "toy", "undrawn"]
