"""The GAN beside CTGAN: the score of a model whose only rare rows are generated, the time, and the share of new rows.

python tests/benchmarks/generation.py ctgan DATA_FOLDER CACHE_FOLDER      needs `pip install ctgan`
python tests/benchmarks/generation.py compare DATA_FOLDER CACHE_FOLDER

Each set is split once, 60:40. Both generators run on one thread, and times are CPU seconds.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

SETS = [
    "hypothyroid",
    "wilt",
    "mammography",
    "wine_quality",
    "kc1",
    "yeast4",
    "abalone19",
    "ecoli3",
    "satimage",
    "oil_spill",
    "shuttle_fpv_open",
    "optical_digits",
]
GENERATED = 1000


def split(folder, name):
    table = pd.read_parquet(folder / "imbalanced" / f"{name}.parquet")
    return train_test_split(table, test_size=0.4, stratify=table["label"], random_state=0)


def text_columns(table):
    types = pd.api.types
    return [name for name, cells in table.items() if types.is_bool_dtype(cells) or not types.is_numeric_dtype(cells)]


def run_ctgan(arguments):
    import torch
    from ctgan import CTGAN
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
    arguments.cache.mkdir(exist_ok=True)
    for name in arguments.sets:
        if (arguments.cache / f"{name}.seconds").exists():
            continue
        rare = split(arguments.data, name)[0].query("label == 1").drop(columns="label").reset_index(drop=True)
        text = text_columns(rare)
        given = rare.astype({column: object if column in text else float for column in rare})
        # CTGAN takes no gaps, so each number with gaps gets a marker that it can learn.
        gaps = [column for column in rare if column not in text and rare[column].isna().any()]
        given = given.assign(**{f"{column} is missing": rare[column].isna() for column in gaps})
        given = given.fillna(dict.fromkeys(text, "?") | {column: np.nan_to_num(rare[column].mean()) for column in gaps})
        torch.manual_seed(0)
        np.random.seed(0)  # noqa: NPY002 (CTGAN draws from the global generator)
        start = time.process_time()
        model = CTGAN()
        model.fit(given, text + [f"{column} is missing" for column in gaps])
        made = model.sample(GENERATED)
        seconds = time.process_time() - start
        for column in gaps:
            made[column] = made[column].mask(made.pop(f"{column} is missing").astype(bool))
        for column in text:
            made[column] = made[column].mask(made[column] == "?")
        made.assign(label=1).to_parquet(arguments.cache / f"{name}.parquet")
        (arguments.cache / f"{name}.seconds").write_text(json.dumps(seconds))
        print(name, f"{seconds:.1f}", sep="\t", flush=True)


def resample(program, table, method, *flags):
    """The rows that the command adds to a table, and the CPU time of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        given, out = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        table.to_parquet(given, index=False)
        words = ["resample", given, "--label=label", "--objective=classify", f"--method={method}", f"--out={out}"]
        before = os.times()
        subprocess.run([program, *words, "--threads=1", "--quiet", *flags], check=True, stdout=subprocess.DEVNULL)
        after = os.times()
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        return pd.read_parquet(out)[len(table) :], seconds


def as_numbers(rows, train):
    text = text_columns(train)
    levels = {name: pd.Index(train[name].dropna().astype(object).unique()) for name in text}
    codes = {name: levels[name].get_indexer(rows[name].astype(object)) for name in text}
    return rows[train.columns].assign(**codes).drop(columns="label").to_numpy("f4", na_value=np.nan)


def score(rare, train, test):
    """Average precision on the test rows, after training on these rare rows and the real abundant ones."""
    abundant = train.query("label == 0")
    x = np.vstack([as_numbers(abundant, train), as_numbers(rare, train)])
    y = np.arange(len(x)) >= len(abundant)
    model = HistGradientBoostingClassifier(early_stopping=False, l2_regularization=1).fit(np.nan_to_num(x, nan=-1), y)
    scores = model.predict_proba(np.nan_to_num(as_numbers(test, train), nan=-1))[:, 1]
    return average_precision_score(test["label"], scores)


def tidied(made, real):
    """CTGAN's numbers within the real range and with the real decimals, or a model would know them by that alone."""
    for name, cells in real.drop(columns=text_columns(real)).astype(float).items():
        decimals = next((count for count in range(5) if np.allclose(cells.round(count), cells, 0, 1e-6, True)), 15)
        made[name] = made[name].clip(cells.min(), cells.max()).round(decimals)
    return made


def share_new(rows, train):
    real = {row.tobytes() for row in as_numbers(train, train)}
    return np.mean([row.tobytes() not in real for row in as_numbers(rows, train)])


def compare(arguments):
    results = []
    for name in arguments.sets:
        train, test = split(arguments.data, name)
        rare = train.query("label == 1")
        ratio = f"--ratio={len(rare) + GENERATED}:{len(train) - len(rare)}"
        runs = [resample(arguments.program, train, arguments.method, ratio, f"--seed={seed}") for seed in range(3)]
        results.append(
            {
                "set": name,
                "rare rows": len(rare),
                "ours": np.mean([score(made, train, test) for made, _ in runs]),
                "CTGAN": score(tidied(pd.read_parquet(arguments.cache / f"{name}.parquet"), rare), train, test),
                "SMOTE": score(resample(arguments.program, train, "smote", ratio)[0], train, test),
                "real": score(rare, train, test),
                "our seconds": np.mean([seconds for _, seconds in runs]),
                "CTGAN's seconds": json.loads((arguments.cache / f"{name}.seconds").read_text()),
                "new": min(share_new(made, train) for made, _ in runs),
            }
        )
    table = pd.DataFrame(results).set_index("set")
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["ctgan", "compare"])
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path, help="where CTGAN's rows and times are kept")
    parser.add_argument("--program", default="target/release/rarebag")
    parser.add_argument("--method", default="gan")
    parser.add_argument("--sets", nargs="+", default=SETS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    (run_ctgan if arguments.action == "ctgan" else compare)(arguments)


if __name__ == "__main__":
    main()
