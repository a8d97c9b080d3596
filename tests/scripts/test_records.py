"""Values as scripts print and write them."""

import math
import re

import pytest

from ablate.custom.scripts.output import records
from ablate.custom.scripts.output.readings import Readings
from ablate.custom.settings import Measure
from ablate.errors import RunError


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"val_acc": 0.5, "name": "x", "done": true, "none": null}', {"val_acc": 0.5, "none": None}),
        ("{'eval_acc': '0.5', 'epoch': '1'}", {"eval_acc": 0.5, "epoch": 1}),
        (
            "{'a': np.float64(0.5), 'b': tensor(-2., device='cuda:0'), 'c': inf}",
            {"a": 0.5, "b": -2, "c": math.inf},
        ),
        ("Training: 50%|##  | 1/2 [00:01, 9it/s]{'acc': 1}", {"acc": 1}),
        ('{"val": {"acc": 1}, "test": {"acc": 2}}', {"val_acc": 1, "test_acc": 2}),
        ("Test results: {'acc': 1, 'epoch': 2}", {"test_acc": 1, "epoch": 2}),
        ('{"split": "val", "acc": 1}', {"val_acc": 1}),
        ('{"test_per_example": {"b": 0, "a": true}}', {"test_per_example": [1, 0]}),
        ("final {'acc': 1, 'note': '}'} took 3 s", {"acc": 1}),
        ("test: defaultdict(<class 'float'>, {'acc': 1})", {"test_acc": 1}),
        ('{"val_acc": 0.5', None),
        ("{'a': __import__('os').getpid()}", {"a": None}),
        ('{"a":' * 5000 + "1" + "}" * 5000, None),
    ],
    ids=range(13),
)
def test_lines(line, expected):
    assert list(records.in_line(line)) == ([expected] if expected else [])


@pytest.mark.parametrize("printed", ["0.25", "0.25.", "1e-05", "2.5E+03,", "-0.5", "nan", "-inf"])
def test_a_plain_pattern_reads_the_whole_number(printed):
    patterns, line = {"loss": re.compile(r"val loss ([\d.]+)")}, f"epoch 3: val loss {printed} (best 7)"
    assert records.may_match(line, patterns)
    assert repr(records.by_patterns(line, patterns)) == repr({"loss": float(printed.rstrip(".,"))})


@pytest.mark.parametrize(
    "content",
    [
        '{"epoch": 1, "val_acc": 0.5}\r\n\r\n{"epoch": 2, "val_acc": 0.25}\r\n{"test_acc": 0.75}',
        '[\n {"val_acc": 0.5},\n {"val_acc": 0.25, "test_acc": 0.75}\n]',
        '{"test_acc": 0.75,\n"log_history": [{"step": 1, "val_acc": 0.5}, {"step": 2, "val_acc": 0.25}]}',
        "\ufeffepoch, val_acc, test_acc\r\n1,0.5,\r\n\r\n2,0.25,\r\n2,,0.75",
        "val_acc;test_acc\n0,5;NA\n0,25;0,75\n",
        '"val_acc"\t"test_acc"\n"1"\t0.5\t0\n"2"\t0.25\t0.75\n',
        "metric,value\nval_acc,0.5\nval_acc,0.25\ntest_acc,0.75\n",
        "split,acc\nval,0.5\nval,0.25\ntest,0.75\n",
    ],
)
def test_files(tmp_path, content):
    (tmp_path / "results").write_bytes(content.encode())
    found = read(*records.in_file(tmp_path / "results"))
    assert [point.dev for point in found.points] == [0.5, 0.25]
    assert (found.scores("dev").values, found.scores("test").values) == ({"acc": 0.25}, {"acc": 0.75})


def test_both_splits_in_one_line_or_in_a_long_table(tmp_path):
    expected = [{"val_acc": 1}, {"test_acc": 2}]
    assert list(records.in_line("""val {"acc": 1}, test {'acc': 2}.""")) == expected
    (path := tmp_path / "scores.csv").write_text("split,metric,value\nval,acc,1\ntest,acc,2\n")
    assert list(records.in_file(path)) == expected


def read(*reported, dev="val_acc", test="test_acc"):
    found = Readings(Measure(name="acc", direction="max", dev=dev, test=test))
    for record in reported:
        found.add(record)
    return found


def test_what_may_be_a_test_score_is_known_by_its_name():
    found = read(test="eval_acc")
    assert all(
        map(found.of_test, ["eval_acc", "eval_loss", "test/f1", "f1_test", "bestTestAcc", "predict_f1"])
    )
    assert not any(map(found.of_test, ["val_acc", "loss", "latest", "epoch"]))


def test_another_spelling_counts_only_where_it_is_the_one_choice():
    found = read({"eval_acc": 9, "epoch": 1}, {"val_acc": 1}, {"eval_acc": 8}, {"acc/test": 2})
    assert [point.dev for point in found.points] == [1] and found.scores("test").values == {"acc": 2}
    assert read({"acc": 2, "f1": 3}).scores("test").values == {"acc": 2, "f1": 3}
    for record, split in [
        ({"eval_acc": 1, "dev_acc": 2}, "dev"),
        ({"acc": 1}, "dev"),
        ({"acc": 1, "epoch": 1}, "test"),
        ({"acc": 1, "val_acc": 1}, "test"),
    ]:
        with pytest.raises(RunError, match="reported no"):
            read(record).scores(split)
    with pytest.raises(RunError, match="reported no"):
        read({"acc": 1}, {"acc": 2}).scores("test")
    with pytest.raises(RunError, match="reported no"):
        read({"eval_acc": 1}, test="eval_acc").scores("dev")


def test_examples_give_the_exact_mean_and_must_agree_with_it():
    scores = read({"test_acc": 0.67, "test_loss": 2, "test_per_example": [1, 0, True]}).scores("test")
    assert scores.values == {"acc": 2 / 3, "loss": 2} and scores.counts == [[1, 1], [0, 1], [1, 1]]
    with pytest.raises(RunError, match="same units"):
        read({"test_acc": 66.7, "test_per_example": [1, 0, 1]}).scores("test")


@pytest.mark.parametrize(("last", "message"), [(math.nan, "not finite"), ([0.1, 0.2], "is a list")])
def test_an_earlier_value_never_stands_in_for_a_bad_last_one(last, message):
    with pytest.raises(RunError, match=message):
        read({"val_acc": 0.5}, {"val_acc": last}).scores("dev")


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        ('{"val_acc": 0.5}\n{"val_acc": null, "seconds": 3}', "fails"),
        ('"epoch","loss","val_acc"\n1,2,0.5\n2,NA,NA\n', "fails"),
        (",epoch,val_acc,test_acc\n0,1,0.5,\n1,2,,\n", "fails"),
        ("loss,val_acc\n2,\n1,0.4\n2,\n1,0.5\n9,\n9,\n", "fails"),
        ("step,loss,val_acc\n1,2,\n1,,0.4\n2,2,\n2,,0.5\n3,9,\n3,,\n", "fails"),
        ("loss,val_acc\n2,\n1,0.4\n2,\n1,0.5\n1,\n", "warns"),
        ("loss,val_acc\n2,0.1\n2,0.2\n2,\n1,0.5\n1,\n1,\n1,\n", "warns"),
        ('{"val_acc": 0.5}\n{"val_acc": null, "test_acc": 0.7}', "warns"),
        ("step,loss,val_acc,test_acc\n1,2,,\n1,,0.5,\n2,2,,\n3,2,,\n3,,,0.7\n", "stands"),
        ('{"val_acc": 0.4}\n{"val_acc": null}\n{"val_acc": 0.5}', "stands"),
    ],
    ids=range(10),
)
def test_a_last_blank_is_a_diverged_run_unless_the_log_is_sparse(tmp_path, content, outcome):
    (tmp_path / "results").write_text(content)
    found = read(*records.in_file(tmp_path / "results"))
    if outcome == "fails":
        with pytest.raises(RunError, match="not finite"):
            found.scores("dev")
    else:
        assert found.scores("dev").values == {"acc": 0.5}
        assert len(found.doubts()) == (outcome == "warns")


def test_a_pattern_sees_a_blank():
    patterns = {"loss": re.compile(r"val loss ([\d.]+)")}
    assert records.may_match("val loss NA", patterns)
    assert records.by_patterns("val loss NA", patterns) == {"loss": None}
