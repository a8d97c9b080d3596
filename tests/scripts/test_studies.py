"""Studies of commands and functions, through the command line."""

import json
import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest

from ablate.engine import launching
from tests.harness.processes import ended, state_of, until
from tests.harness.wandb_lab import WandbLab
from tests.needs import ROOT, need

METRIC = {"name": "acc", "direction": "max"}
HEAD = """
import json, os, pathlib, sys, time
seed, out, options = int(sys.argv[1]), pathlib.Path(sys.argv[2]), json.load(open(sys.argv[3]))
print(json.dumps(options), file=open("calls", "a"))
def say(**values): print(json.dumps(values))
"""
SCORES = "say(val_acc=options.get('x', 0) + seed, test_acc=77.125 + seed)\n"


def write(lab, body, base=None, **study):
    lab.write(HEAD + body, "train.py")
    base = {"command": "python -S train.py {seed} {out} {config}", "metric": METRIC} | (base or {})
    lab.write(json.dumps({"seeds": 1, "base": base, "variants": {"a": {}}} | study))


def calls(lab):
    return [json.loads(line) for line in (lab.folder / "calls").read_text().splitlines()]


def scores(lab, column="test_acc"):
    return [float(row[column]) for row in lab.report("runs.csv")]


def test_a_test_score_stays_hidden_on_dev_and_costs_no_training_later(undrawn):
    body = SCORES + "say(test_loss=77.125)\nsys.exit(options.get('fail', 0))"
    variants = {"a": {}, "b": {"options.fail": 3}}
    write(
        undrawn,
        body,
        evaluate="dev",
        variants=variants,
        search={"trials": 2, "space": {"options.x": [1, 2]}, "sampler": "grid"},
    )
    printed = undrawn.run(code=1)
    assert "exited with code 3" in undrawn.report()
    kept = [
        path
        for path in undrawn.folder.rglob("*")
        if path.name not in ("run.log", "reported.json", "train.py")
    ]
    assert not [path for path in kept if path.is_file() and b"77.1" in path.read_bytes()]
    assert "77.1" not in printed.out + printed.err
    before = calls(undrawn)
    undrawn.run("evaluate=test", code=1)
    assert all("fail" in call for call in calls(undrawn)[len(before) :])
    assert [row["test_acc"] for row in undrawn.report("runs.csv") if row["kind"] == "final"] == ["77.125"]


def test_a_script_with_one_of_the_two_scores(undrawn):
    write(undrawn, "say(val_acc=1)")
    assert "set `evaluate: dev`" in undrawn.run(code=1).err
    undrawn.run("evaluate=dev")
    assert scores(undrawn, "dev_acc") == [1] and len(calls(undrawn)) == 1
    write(undrawn, "say(test_acc=2)")
    undrawn.run()
    assert scores(undrawn) == [2]
    assert "no dev score" in undrawn.run("evaluate=dev", code=1).err


def test_a_last_null_fails_or_warns_and_a_warning_is_not_printed_for_each_run(undrawn):
    body = "for value in options['values']: say(val_acc=value)"
    variants = {"diverged": {"options.values": [1, None]}, "sparse": {"options.values": [None, 2, None]}}
    write(undrawn, body, evaluate="dev", variants=variants, seeds=2)
    printed = undrawn.run(code=1).err
    assert "'val_acc' is not finite" in printed and scores(undrawn, "dev_acc") == [2, 2]
    assert printed.count("was last reported as null") == 2  # When it first occurs, and in the summary.
    report = undrawn.report()
    assert "was last reported as null" in report and "sparse on data" not in report


def test_scores_under_their_usual_names(undrawn):
    cases = [
        "say(eval_acc=1, predict_acc=2)",
        "say(val_acc=9); print(json.dumps({'val': {'acc': 1}, 'test': {'acc': 2}}, indent=0))",
        "import pprint; pprint.pp({'test': {'acc': 2}, 'val': {'acc': 1}}, width=20)",
        "say(acc=2)",
    ]
    variants = {f"v{i}": {"options.do": do} for i, do in enumerate(cases)}
    write(undrawn, "exec(options['do'])", variants=variants)
    assert "'acc' names no split" in undrawn.run().err
    assert [(row["dev_acc"], row["test_acc"]) for row in undrawn.report("runs.csv")] == [
        *[("1", "2")] * 3,
        ("", "2"),
    ]
    write(undrawn, "say(eval_acc=1, val_acc=5)", {"metric": METRIC | {"name": "eval_acc"}}, evaluate="dev")
    undrawn.run()
    assert scores(undrawn, "dev_acc") == [1]


def test_variants_with_the_same_arguments_are_one_run(undrawn):
    variants = {"a": {}, "b": {"options.x": False}, "c": {"options.x": None}, "d": {"options.x": 0}}
    for style, expected in {"flags": [0, 0, 0, 3], "equals": [0, 1, 0, 3], "hydra": [0, 1, 2, 3]}.items():
        write(undrawn, "", {"command": "python train.py {seed} {options}", "style": style}, variants=variants)
        ids = {use.variant: use.id for use in undrawn.train(shard=(99, 99)).manifest.uses}
        assert [list(ids.values()).index(ids[name]) for name in variants] == expected


def test_runs_on_different_examples_are_doubted(undrawn):
    body = "say(val_acc=options['n'], test_acc=1, test_per_example=[1] * options['n'])"
    write(undrawn, body, variants={"a": {"options.n": 5}, "b": {"options.n": 6}})
    assert "scored on 5 to 6 examples" in undrawn.run().err


def test_failures_show_the_output_and_the_names(undrawn):
    cases = {
        "1 / 0": ["exited with code 1", "ZeroDivisionError"],
        "say(val_top1=1, test_acc=2)": ["no 'val_acc'", "val_top1, test_acc", "metric.dev"],
        "say(val_acc=1); say(val_acc=float('nan'), test_acc=1)": ["'val_acc' is not finite"],
        "say(val_acc=1, test_acc=float('inf'))": ["'test_acc' is not finite"],
        "os.kill(os.getpid(), 9)": ["was killed"],
        "print('{\"val_acc\": [' + '1, ' * 7000000 + '1]}')": ["line of over 16 MB"],
    }
    write(
        undrawn, "exec(options['do'])", variants={f"v{i}": {"options.do": do} for i, do in enumerate(cases)}
    )
    undrawn.run(code=1)
    for run, expected in zip(undrawn.status(), cases.values(), strict=True):
        reason = undrawn.store.run(run["id"]).failure()
        assert all(part in reason for part in expected), reason


def test_output_of_any_kind(undrawn, monkeypatch):
    monkeypatch.setattr("ablate.custom.scripts.process.LOG_HEAD", 1000)
    body = r"""
sys.stdout.buffer.write(bytes(range(256)) * 100 + b"x" * 20_000_000 + b"\n")
for epoch in 1, 2:
    print(f"\r50%|#| val \x1b[32m{epoch}e-1\x1b[0m" * 3, end="\n", file=sys.stderr)
print("\rbar\r\x1b[1m{'test_acc': '0.5'}\x1b[0m", end="")
"""
    write(undrawn, body, {"patterns": {"val_acc": r"val ([\d.]+)"}})
    undrawn.run()
    folder = undrawn.run_folder()
    assert [epoch.dev for epoch in folder.result().curve] == [0.1, 0.2] and scores(undrawn) == [0.5]
    assert folder.log.stat().st_size < 2e6 and b"test_acc" in folder.log.read_bytes()[-200:]


def test_an_earlier_attempts_results_are_not_read_but_its_curve_goes_on(undrawn):
    body = """
step = len(open("calls").readlines())
(out / f"checkpoint{step}").touch()
rows = {1: "epoch,val_acc,test_acc\\n1,1,\\n2,9,9\\n", 2: "", 3: "2,2,\\n3,3,4\\n"}
open(out / "log.csv", "a").write(rows[step])
sys.exit(step == 1)
"""
    write(undrawn, body, {"results": "{out}/log.csv"})
    undrawn.run(code=1)
    assert "reported no 'val_acc'" in undrawn.run(code=1).err
    undrawn.run()
    folder = undrawn.run_folder()
    assert [epoch.dev for epoch in folder.result().curve] == [1, 2, 3] and scores(undrawn) == [4]
    assert len(list(folder.out.glob("checkpoint*"))) == 3


def test_the_id_covers_the_code_and_nothing_else(undrawn):
    files = {
        "run.sh": 'cd src\npython -m pkg.train "$@"\n',
        "src/pkg/__init__.py": "",
        "src/pkg/train.py": "from . import net\nimport helper\nopen('data.csv')\n"
        "load(open('params.json'))['x']\nopen(f'conf/{name}.yaml'), 'd'\nopen('used.yaml', 'w')",
        "params.json": "",
        "conf/d.yaml": "",
        "src/pkg/net.py": "",
        "src/helper.py": "",
        "conf/a.yaml": "_base_: b.yaml",
        "conf/b.yaml": "",
        "extra/words.txt": "",
    }
    others = ["src/pkg/unused.py", "data.csv", "extra/log.txt", "conf/c.yaml", "src/pkg/used.yaml"]
    for name, text in (files | dict.fromkeys(others, "")).items():
        undrawn.write(text, name)
    base = {"options": {"config": "conf/a.yaml"}, "code": ["extra/", "!extra/log.txt", "*.yaml"]}
    write(undrawn, "", base | {"command": "bash run.sh {seed} {options}"})
    undrawn.write(
        "base:\n"
        + f"  {json.dumps(json.loads(undrawn.file.read_text())['base'])}\nvariants: {{a: }}\n".replace(
            '"command"', "command"
        )
    )

    def key():
        return undrawn.train(shard=(9, 9)).manifest.uses[0].id

    said = undrawn.dry_run().err
    assert all(name in said for name in files) and "do not cover conf/c.yaml, data.csv" in said
    seen = [key()]
    for name in [*files, *others, "study.yaml"]:
        with open(name, "a") as file:
            file.write("\nedited = 1\n" if name.endswith(".py") else "\n# edited\n")
        seen.append(key())
        assert (seen[-1] not in seen[:-1]) == (name in files), name


@pytest.mark.parametrize("when", ["during", "between"])
def test_an_edit_while_the_study_runs_is_never_stored(undrawn, when, monkeypatch):
    edit = "open('train.py', 'a').write('x = 1')\n"
    write(undrawn, SCORES + edit * (when == "during"), seeds=2)
    if when == "between":
        monkeypatch.setattr("ablate.engine.display.Display.finish", lambda *_: exec(edit))
    assert "train.py has changed" in undrawn.run(code=2).err
    assert len(list(undrawn.home.glob("runs/*/result.json"))) == (when == "between")
    assert not list(undrawn.home.glob("runs/*/failure.json"))


def test_an_edit_that_is_undone_at_once_gives_a_warning(undrawn):
    write(undrawn, SCORES + "os.utime('train.py', (0, 0))")
    assert "train.py was rewritten" in undrawn.run().err and "was rewritten" in undrawn.report()


def test_shards_and_a_sweep_file(undrawn):
    write(undrawn, SCORES, seeds=2)
    for shard in "1/2", "2/2":
        undrawn.ablate("run", "study.yaml", "--workers", 0, "--shard", shard)
    undrawn.ablate("report", "study.yaml")
    assert scores(undrawn) == [77.125, 78.125] and len(calls(undrawn)) == 2
    sweep = {"program": "study.yaml", "method": "grid", "parameters": {"options.x": {"values": [1, 2]}}}
    undrawn.write(json.dumps(sweep | {"metric": {"name": "dev_acc", "goal": "maximize"}}), "sweep.yaml")
    undrawn.ablate("sweep", "run", "sweep.yaml", "--workers", 0)
    jobs = [(float(row["dev_acc"]), row["test_acc"]) for row in undrawn.report("runs.csv")[2:]]
    assert sorted(jobs) == [(1001, ""), (1002, "")]


@pytest.mark.slow
def test_wandb_gets_the_curve_and_no_test_score(tmp_path):
    with WandbLab(tmp_path) as lab:
        body = "assert 'WANDB_SERVICE' not in os.environ\nsay(val_acc=33.125, test_f1=77.125)\n"
        write(lab, body + SCORES, evaluate="dev")
        lab.train()
        (log,) = (path.read_bytes() for path in lab.home.glob("wandb/*run-*/*.wandb"))
    assert b"33.125" in log and b"77.1" not in log


def test_gpus_are_those_that_the_user_has_made_visible(monkeypatch):
    monkeypatch.setattr(launching, "_listed", lambda: [("H100", "GPU-a"), ("H100", "GPU-b")])
    monkeypatch.delenv(launching.VISIBLE, raising=False)
    assert (launching.cards("auto"), launching.cards("cpu")) == (["0", "1"], [])
    for visible, cards in {"": [], "-1": [], "3, 1,-1,2": ["3", "1"], "GPU-b": ["GPU-b"]}.items():
        monkeypatch.setenv(launching.VISIBLE, visible)
        assert launching.cards("auto") == cards


def test_datasets_components_and_factors(undrawn):
    undrawn.write("1", "one.txt")
    datasets = [{"name": "d", "options": {"x": 10}}, {"name": "e", "files": {"path": "one.txt"}}]
    study = {"components": {"c": {"options.c": True}}, "generate": "leave-one-out", "variants": {}}
    write(
        undrawn,
        SCORES,
        {"options": {"x": 1}},
        datasets=datasets,
        factors={"full": {"options.y": [5]}},
        **study,
    )
    undrawn.run()
    assert {(row["dataset"], float(row["dev_acc"])) for row in undrawn.report("runs.csv")} == {
        ("d", 10),
        ("e", 1),
    }
    assert {"x": 1, "c": True, "y": 5, "path": "one.txt"} in calls(undrawn) and len(calls(undrawn)) == 6
    undrawn.write("2", "one.txt")
    undrawn.run()
    assert [call["x"] for call in calls(undrawn)[6:]] == [1, 1, 1]
    assert "gives this option too" in undrawn.run("components.c.options.x=2", code=2).err


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ({"command": "python trian.py {seed}"}, "Did you mean 'train.py'"),
        ({"command": "train.py {seed}"}, "its interpreter in front"),
        ({"command": "python f.py {seed} {options}", "options": {"norm": False}}, "takes it as true"),
        ({"command": "python f.py {seed} {options}", "options": {"clip": None}}, "its default, 0.5"),
        ({"command": "python f.py {seed} {options}", "options": {"aug": "False"}}, "type=bool"),
        ({"command": "python f.py {seed} --aug {options.aug}", "options": {"aug": False}}, "type=bool"),
        ({"results": "results.json"}, "{out}/results.json"),
        ({"patterns": {"val_acc": "acc .*"}}, "needs one"),
        ({"code": "confs/"}, "there is no confs/"),
        ({"function": "f:main"}, "either"),
        ({"command": ["python", "trian.py", {"seed": None}]}, "Did you mean 'train.py'"),
        ({"style": "hydra", "options": {"model": "cnn", "model.width": 8}}, "`++model.width`"),
        ({"command": None, "function": "f:mian"}, "Did you mean 'main'"),
        ({"command": None, "function": "f:main", "options": {"rates": 1}}, "Did you mean 'rate'"),
    ],
)
def test_refusals(undrawn, base, message):
    flags = "'--norm', type=flag, default=True", "'--clip', default=0.5", "'--aug', type=bool"
    undrawn.write("def main(seed, rate=1): " + "; ".join(f"p.add_argument({f})" for f in flags), "f.py")
    write(undrawn, "", base)
    assert message in undrawn.run(code=2).err


def test_a_function_may_yield_its_curve_and_write_files(undrawn):
    body = """
def main(seed, out, sizes):
    open(out + "/model", "w")
    yield from ({"val_acc": size} for size in sizes["a.b"])
    return {"test_acc": seed, "model": main}
"""
    undrawn.write(body, "src/f.py")
    write(
        undrawn,
        "",
        {"command": None, "function": "src/f.py:main", "options": {"sizes": {"a.b": [3, 2]}}},
        seeds=[7],
    )
    undrawn.run()
    folder = undrawn.run_folder()
    assert [epoch.dev for epoch in folder.result().curve] == [3, 2] and (folder.out / "model").exists()
    assert (scores(undrawn, "dev_acc"), scores(undrawn)) == ([2], [7])


WAITS = """
import subprocess
child = subprocess.Popen(["sleep", "600"])
print(os.getpid(), child.pid, file=open("pids", "a"), flush=True)
"""


def pids(lab):
    path = lab.folder / "pids"
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def test_pruning_and_timeouts_end_all_that_a_script_started(undrawn):
    body = f"""{WAITS}
for epoch in range(3): say(val_acc=options["x"])
time.sleep(600 * (options["x"] < 5))
"""
    search = {"space": {"options.x": [5, 1]}, "sampler": "grid", "startup": 1, "warmup": 2, "batch": 1}
    write(undrawn, body, search=search, evaluate="dev")
    assert "pruned after epoch 2" in undrawn.run().err
    assert "took longer" in undrawn.run("search=null", "options.x=2", "timeout_minutes=0.01", code=1).err
    assert len(pids(undrawn)) == 8  # Two trials, the final run and the one that was too slow.
    until(lambda: not any(map(state_of, pids(undrawn))))


@pytest.mark.slow
def test_a_script_stops_and_ends_with_the_command_and_then_resumes(undrawn):
    body = """
if not (out / "checkpoint").exists():
    (out / "checkpoint").touch()
    exec(options["do"])
    time.sleep(600)
"""
    write(undrawn, body + SCORES, {"options": {"do": WAITS}})
    command = undrawn.start("run", "study.yaml", "--workers", 1, job=True)
    started = until(lambda: pids(undrawn), command)
    for number, state in (signal.SIGTSTP, "T"), (signal.SIGCONT, "S"), (signal.SIGKILL, None):
        os.killpg(command.pid, number)
        until(lambda state=state: all(state_of(pid) == state for pid in started))
    ended(command, -signal.SIGKILL)
    undrawn.run()
    assert scores(undrawn) == [77.125]


@pytest.mark.slow
def test_workers_have_a_gpu_each_and_import_no_torch(undrawn, cold):
    body = """
names = "CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "PYTHONPATH", "A"
print(json.dumps([os.environ.get(name) for name in names]), file=open("seen", "a"), flush=True)
while len(open("seen").readlines()) < 2: time.sleep(0.01)
"""
    write(
        undrawn,
        body + SCORES,
        {"command": "A='b {seed}' python train.py {seed} {out} {config}"},
        seeds=2,
        threads=3,
    )
    undrawn.write("import os\nopen('imported', 'w')\nos._exit(1)", "lib/torch.py")
    env = undrawn.env(CUDA_VISIBLE_DEVICES="5,2", PYTHONPATH="lib")
    command = [sys.executable, "-P", "-m", "ablate", "run", "study.yaml", "--device", "cuda"]
    subprocess.run(command, env=env, check=True, capture_output=True, timeout=120)
    seen = sorted(map(json.loads, (undrawn.folder / "seen").read_text().splitlines()), key=lambda row: row[3])
    assert {row[0] for row in seen} == {"5", "2"} and not os.path.exists("imported")
    assert [row[1:] for row in seen] == [["3", str(undrawn.folder / "lib"), f"b {seed}"] for seed in (0, 1)]


def test_merging_and_cleaning_keep_a_scripts_links_as_links(undrawn):
    undrawn.write("kept", "corpus/file")
    write(
        undrawn,
        "(out / 'data').symlink_to(os.path.abspath('corpus'))\n(out / 'model').write_text('w')\n" + SCORES,
    )
    undrawn.run()
    theirs = undrawn.home
    undrawn.move_home("ours")
    undrawn.ablate("merge", theirs)
    out = undrawn.run_folder().out
    assert (out / "data").is_symlink() and (out / "model").read_text() == "w"
    shutil.rmtree(theirs / "runs" / out.parent.name / "out")
    undrawn.ablate("run", "study.yaml", "--workers", 0)
    assert len(calls(undrawn)) == 1
    write(undrawn, SCORES)
    undrawn.run()
    undrawn.ablate("clean", "study.yaml", "--yes")
    assert not out.exists() and (undrawn.folder / "corpus/file").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "needs", "sets", "check"),
    [
        ("script", "json", [], lambda rows, found: found["no-squares"] == "worse"),
        ("function", "sklearn", ["seeds=1"], lambda rows, found: float(rows[0]["test_accuracy"]) > 90),
        ("hydra", "hydra", ["seeds=1"], lambda rows, found: len({row["test_error"] for row in rows}) == 3),
        (
            "trainer",
            "accelerate",
            ["seeds=1", "variants={full: {}}"],
            lambda rows, found: rows[0]["epochs"] == "4",
        ),
    ],
)
def test_examples(undrawn, name, needs, sets, check):
    need(find_spec(needs), needs)
    shutil.copytree(ROOT / "examples" / name, folder := undrawn.folder / "an example")
    assert not any("ablate" in path.read_text() for path in folder.glob("*.py"))
    undrawn.ablate("run", folder / "study.yaml", "--workers", 0, sets=[*sets, "name=study"])
    verdicts = {row["variant"]: row["verdict"] for row in undrawn.report("comparisons.csv")}
    assert check(undrawn.report("runs.csv"), verdicts)
