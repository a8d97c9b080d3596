from tests.harness.studies import TINY

__all__ = ["TINY"]
