"""A `Lab` is a working folder with a study file and a store. The fixtures are in tests/conftest.py.

A test should cost a fraction of a second. Take the first of these that proves the point:

1. Call the function.
2. `toy.write(TINY + "variants: ...")`, then `toy.run("seeds=3")`, `toy.status()`, `toy.report()` or
   `toy.ablate(...)`: the command line in this process, with a formula in place of training (toy_tagger.py).
3. `undrawn` has the same methods and really trains. `lab` also draws the report's figures.
4. `new_lab(TOY)` trains nothing and fails on request (toy_task.py); `new_lab(LIT)` trains a tiny Lightning
   module (lit.py). `.train()` runs in this process. `.command(...)` and `.start(...)` make a process, for
   signals, locks and workers: a fork with the libraries loaded (warm.py), for about a second.
5. The fixture `cold` makes every process start afresh, for up to ten seconds each. It is for claims about
   imports, threads and hash seeds.

W&B is off, except where it is the subject (wandb_lab.py). Put many cases in one study, and
share a finished one through a module's fixture. Wait with `until` (processes.py).
Mark a test of over three seconds `slow`.
"""
