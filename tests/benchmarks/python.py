"""The Python package beside its peers, from tables in memory.

pip install . lightgbm xgboost imbalanced-learn pandas pyarrow
python tests/benchmarks/python.py models TABLE.parquet ...    # each with a column `label` that is 1 for rare rows
python tests/benchmarks/python.py samplers [--rows N] [--only NAME ...]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

import rarebag

SAMPLERS = [
    *["RandomUnderSampler", "NearMiss", "TomekLinks", "EditedNearestNeighbours", "NeighbourhoodCleaningRule"],
    *["RandomOverSampler", "SMOTE", "BorderlineSMOTE", "ADASYN", "SMOTEENN"],
]


def best_time(work, budget=0.3):
    """The least of up to 50 runs, as many as start within the budget."""
    began, times = time.perf_counter(), []
    while len(times) < 50 and time.perf_counter() - began < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def models(arguments):
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    contenders = {
        "rarebag": rarebag.RareBagClassifier(),
        "rarebag quick": rarebag.RareBagClassifier(effort="quick"),
        "lightgbm": LGBMClassifier(n_jobs=-1, verbose=-1),
        "xgboost": XGBClassifier(enable_categorical=True),
    }
    print("table", "rows", "model", "fit s", "predict ms", "one row ms", "average precision", sep="\t")
    for path in arguments.tables:
        X = pd.read_parquet(path)
        y = X.pop("label")
        # The peers need plain names, and text as categories. All get the same frame.
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
        X.columns = [f"column_{index}" for index in range(X.shape[1])]
        X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, test_size=0.2, random_state=0)
        for name, model in contenders.items():
            fit = best_time(partial(model.fit, X_train, y_train))
            many, one = (1e3 * best_time(partial(model.predict_proba, rows)) for rows in (X_test, X_test[:1]))
            quality = average_precision_score(y_test, model.predict_proba(X_test)[:, 1])
            print(
                path.stem,
                len(X),
                name,
                f"{fit:.3f}",
                f"{many:.2f}",
                f"{one:.2f}",
                f"{quality:.3f}",
                sep="\t",
                flush=True,
            )


def samplers(arguments):
    from imblearn import combine, over_sampling, under_sampling

    peers = vars(combine) | vars(over_sampling) | vars(under_sampling)
    X, y = make_classification(arguments.rows, 20, n_informative=15, weights=[0.98], flip_y=0, random_state=0)
    print("sampler", "input", "ours ms", "imbalanced-learn ms", "times", sep="\t")
    for name in arguments.only or SAMPLERS:
        ours, peer = getattr(rarebag.samplers, name)(), peers[name]()
        peer.set_params(**{"n_jobs": -1} if "n_jobs" in peer.get_params() else {})
        for kind, table in {
            "array": (X, y),
            "frame": (pd.DataFrame(X.T.copy().T).add_prefix("c"), pd.Series(y)),
        }.items():
            own, theirs = (1e3 * best_time(partial(sampler.fit_resample, *table)) for sampler in (ours, peer))
            print(name, kind, f"{own:.2f}", f"{theirs:.2f}", f"{theirs / own:.1f}", sep="\t", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    fitting, resampling = commands.add_parser("models"), commands.add_parser("samplers")
    fitting.add_argument("tables", type=Path, nargs="+")
    fitting.set_defaults(run=models)
    resampling.add_argument("--rows", type=int, default=20_000)
    resampling.add_argument("--only", nargs="+")
    resampling.set_defaults(run=samplers)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arguments.run(arguments)


if __name__ == "__main__":
    main()
