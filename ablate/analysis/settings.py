"""Do the runs of one variant differ in more than their seed? Names, times and other metrics do not count."""

import re
import shlex
from collections.abc import Iterator

import pandas as pd

from ablate.analysis.numbers import canonical, is_nothing
from ablate.analysis.rows import SEED, Rows
from ablate.analysis.sheet import AGAIN, OUTCOMES, SETTINGS, each, leaf, quoted, words
from ablate.report import wording

MAX_COLUMNS = 5


def _any_of(names: str, end: str = r"\b") -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(names.split()).replace('_', ' ?')})s?{end}")


_BOOKKEEPING = _any_of(
    "id uuid run_name exp(eriment)?_name job trial index unnamed note comment description tag user "
    "username author owner host hostname node machine device gpu cuda rank pid port dir directory folder "
    "output out log logging save url uri link time timestamp date datetime created updated started ended "
    "finished duration runtime elapsed sec second minute hour ms state status sweep group commit git "
    "source wandb mlflow rep repeat repetition replicate fold"
)
_SETTING = _any_of(
    "lr learning_rate batch_size bs dropout weight_decay wd momentum optimizer optim scheduler warmup "
    "warmup_step hidden hidden_size layer depth width dim head lora_rank max_epoch num_train_epoch n_epoch "
    "num_epoch max_step max_len(gth)? max_(new_)?token temperature top_p top_k shot smoothing "
    "augment(ation)? activation arch(itecture)? backbone model dataset task split",
    end="$",
)
_OUTCOME = _any_of(
    r"acc accuracy loss f\d precision recall auc auroc map ap bleu rouge\w* wer cer error err mse rmse mae "
    r"r2 ppl perplexity score reward return metric top_?\d em mcc iou best final last val valid dev test "
    "eval epoch step iter iteration stopped norm memory mem throughput latency speed token cost correct"
)
_MEASURED = _any_of("best final last eval per_(layer|model|task|head)")
_STEP = re.compile(r"(global |trainer global )?(epoch|step|iter|iteration|checkpoint)|split|phase|metric")


def differing(rows: Rows, done: pd.DataFrame) -> Iterator[str]:
    """A sentence for each setting that varies within a variant. `done` is the part of `rows.frame` in use."""
    groups = done.groupby(["dataset", "variant"], sort=False).ngroup()
    found = []
    for name in _others(rows):
        cells = rows.sheet.cells[name][done.index]
        kind, distinct = _kind(name), cells.nunique()
        if kind is None or distinct < 2 or (kind == "unknown" and 2 * distinct > len(cells)):
            continue
        values = each(cells, canonical)
        if kind == "unknown":
            values = values[~each(values, is_nothing)]
        levels = values.groupby(groups).nunique()
        if levels.max() > 1 and _is_setting(kind, values, levels, groups, rows):
            varied = values[groups.isin(levels.index[levels > 1])]
            found.append((name, varied))
    for name, varied in found[:MAX_COLUMNS]:
        variants = done.variant[varied.index]
        first = varied.index[groups[varied.index] == groups[varied.index[0]]]
        shown = quoted(rows.sheet.cells[name][first].unique(), 4).replace("''", "empty")
        whose = f" for {variants.iloc[0]}" if variants.nunique() > 1 else ""
        apart = "" if rows.columns.dataset else f", or compare at each with --dataset {shlex.quote(name)}"
        yield (
            f"The runs of {wording.listing(variants.unique(), 4)} differ in more than their seed: '{name}' "
            f"is {shown}{whose}. The test treats that as noise. Choose one value with --where "
            f"{shlex.quote(f'{name}=VALUE')}{apart}."
        )
    if rest := [name for name, _ in found[MAX_COLUMNS:]]:
        yield f"Runs of one variant also differ in {quoted(rest, 12)}."


def telling_apart(rows: Rows, repeats: pd.DataFrame, keys: list[str]) -> list[str]:
    """The columns that could be why these rows have the same `keys`: those that would set them all apart."""
    groups = repeats.groupby(keys, sort=False).ngroup()
    found = []
    for name in _others(rows):
        if (kind := _kind(name)) or is_step(name) or _counts_runs(name):
            cells = rows.sheet.cells[name][repeats.index]
            apart = not pd.concat([groups, cells], axis=1).duplicated().any()
            if apart and (kind == "setting" or 2 * cells.nunique() <= len(cells)):
                found.append(name)
    return found


def is_step(name: str) -> bool:
    """Whether rows that differ in this column are measurements of one run, which no mean should mix."""
    return bool(_STEP.fullmatch(words(leaf(name))))


def _counts_runs(name: str) -> bool:
    return bool(re.fullmatch(rf"{SEED}|fold|run|trial|rep|repeat|repetition|sample", words(leaf(name))))


def _others(rows: Rows) -> list[str]:
    taken = {*rows.columns.given.values(), *rows.seeds}
    return [name for name in map(str, rows.sheet.cells) if name not in taken and not name.endswith(AGAIN)]


def _kind(name: str) -> str | None:
    """By its name: a `setting`; `stated`, where a tracker filed it with those; `unknown`; or None."""
    text, last, prefix = words(name), words(leaf(name)), name.partition(".")[0].lower()
    # W&B's users log measurements as `train/lr`.
    if prefix in (*OUTCOMES, "tags") or name.startswith("_") or ("/" in name and prefix not in SETTINGS):
        return None
    if _SETTING.fullmatch(last) or (_SETTING.search(last) and not _MEASURED.search(last)):
        return "setting"
    if _counts_runs(name) or _BOOKKEEPING.search(last) or text == "name":
        return None
    if prefix in SETTINGS:
        return "stated"
    return None if _OUTCOME.search(text) and last != "epochs" else "unknown"


def _is_setting(
    kind: str, values: "pd.Series[str]", levels: "pd.Series[int]", groups: "pd.Series[int]", rows: Rows
) -> bool:
    if rows.columns.example:
        # A question's subject or answer varies within every run. A setting varies for one question.
        frame = rows.frame.loc[values.index]
        within_runs = values.groupby([groups, frame.seed]).nunique().max() > 1
        if within_runs:
            return kind == "setting" and values.groupby([groups, frame.example]).nunique().max() > 1
        return kind != "unknown" or values.nunique() < frame.groupby(["variant", "seed"]).ngroups
    distinct = [value for value in values.unique() if value]
    numeric = all(re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", value) for value in distinct)
    if kind != "unknown":
        # Text that no two runs share is a name, whatever its column is called.
        return numeric or len(distinct) < len(values)
    sizes = groups[values.index].value_counts()
    few = (levels <= (sizes[levels.index] // 2).clip(lower=2)).all()
    return bool(few and (not numeric or all(map(_is_round, distinct))))


def _is_round(number: str) -> bool:
    """People choose 0.25, 300 and 512. They measure 0.913 and 37."""
    digits = re.sub(r"e.*|\D", "", number).strip("0")
    return (
        len(digits) < 2
        or (len(digits) == 2 and digits[1] == "5")
        or (number.isdecimal() and int(number) % 8 == 0)
    )
