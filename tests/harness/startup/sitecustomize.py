"""Python runs this at the start of each process that a test with a toy task starts."""

import os

if toy := os.environ.get("TOY_TASK"):
    from tests.harness.registering import TASKS, package

    name, _, path = toy.partition("=")
    TASKS[name] = package(path)

if address := os.environ.get("WARM_SERVER"):
    from tests.harness import warm

    warm.join(address)
