"""What a study file or a stored record cannot make the program do."""

import pytest

from ablate.errors import InputError
from ablate.store.store import Store
from ablate.study.file.loading import load

DOUBLING = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("notes: " + "x" * 3_000_000, "larger than the limit"),
        ("base: " + "[" * 100_000, "nested deeper"),
        ("a0: &a0 [x]\n" + DOUBLING, "aliases expand"),
        ("base: &a {b: *a}", "aliases expand"),
        ("base:\n  ? " + ".".join("a" * 5000) + "\n  : 1", "nested deeper"),
        ("notes: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("name: ../out\nvariants: {char: {}}", "cannot name a folder"),
    ],
    ids=lambda value: value[:16],
)
def test_a_study_file_is_refused(tmp_path, text, refusal):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=refusal):
        load(tmp_path / "study.yaml")


@pytest.mark.parametrize("name", ["../out", "/out", "a/../../out", "..\\out"])
def test_no_name_leads_out_of_the_store(tmp_path, name):
    store = Store(tmp_path)
    for place in store.run, store.manifests, store.run("a").step, lambda key: store.input("splits", key):
        with pytest.raises(InputError, match="is not a valid name in the store"):
            place(name)
