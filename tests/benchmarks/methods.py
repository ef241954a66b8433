"""Rarebag's methods and machines beside their namesakes in imbalanced-learn, imbalanced-ensemble and scikit-learn.

cargo build --release -p rarebag
python tests/benchmarks/methods.py quality FILE.parquet ... --methods NAME ... [--peer]
python tests/benchmarks/methods.py machines FILE.parquet ...
python tests/benchmarks/methods.py calibration [--methods NAME ...]
python tests/benchmarks/methods.py speed [--cap SECONDS] [--methods NAME ...]

Each file has a column `label` that is 1 for rare rows. Results are printed as tab-separated lines.
"""

import argparse
import contextlib
import io
import re
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import imbens.ensemble as imbens
import imblearn.ensemble as imblearn
import numpy as np
import pandas as pd
from joblib import parallel_config
from samplers import large_table, race
from scipy.stats import spearmanr
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, OneClassSVM
from training import generate

MACHINES = {
    "plain --learner logistic": LogisticRegression(max_iter=1000),
    "plain --learner linear-svm": LinearSVC(),
    "plain --learner svm": SVC(),
    "cost-sensitive --learner svm": SVC(class_weight="balanced"),
    "one-class": OneClassSVM(nu=0.05),
}
PEERS = {
    "easy-ensemble": imblearn.EasyEnsembleClassifier(n_jobs=-1, random_state=0),
    "balanced-forest": imblearn.BalancedRandomForestClassifier(n_jobs=-1, random_state=0),
    "rusboost": imblearn.RUSBoostClassifier(random_state=0),
    "under-bagging": imbens.UnderBaggingClassifier(n_jobs=-1, random_state=0),
    "smote-bagging": imbens.SMOTEBaggingClassifier(n_jobs=-1, random_state=0),
    "balance-cascade": imbens.BalanceCascadeClassifier(n_jobs=-1, random_state=0),
    "self-paced": imbens.SelfPacedEnsembleClassifier(n_jobs=-1, random_state=0),
    "cost-sensitive": HistGradientBoostingClassifier(class_weight="balanced", random_state=0),
}


def folds(table):
    """Stratified fifths; larger sets use fewer of them."""
    y = table["label"].to_numpy()
    fold, rng = np.empty(len(y), int), np.random.RandomState(0)
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        fold[rows] = np.arange(len(rows)) % 5
    return [fold == k for k in range(5 if len(y) < 20_000 else 2 if len(y) < 90_000 else 1)]


def train(arguments, method):
    words = ["train", arguments.scratch / "train.parquet", "--label", "label", "--quiet", "--method", *method.split()]
    subprocess.check_output([arguments.program, *words, "--out", arguments.scratch / "model.rbag"])


def ours(arguments, method):
    train(arguments, method)
    files = [arguments.scratch / name for name in ("model.rbag", "test.parquet")]
    scores = subprocess.check_output([arguments.program, "predict", "--quiet", *files])
    return pd.read_csv(io.BytesIO(scores))["probability"].to_numpy()


def theirs(method, x, y, held):
    """RUSBoost refuses a draw on which its first stump is worse than chance; it then gets another seed."""
    for seed in range(20):
        with contextlib.suppress(ValueError), parallel_config(backend="threading"):
            return PEERS[method].set_params(random_state=seed).fit(x[~held], y[~held]).predict_proba(x[held])[:, 1]
    raise SystemExit(f"the peer of {method} cannot be fitted")


def write(arguments, table, held):
    table[~held].to_parquet(arguments.scratch / "train.parquet", index=False)
    table[held].to_parquet(arguments.scratch / "test.parquet", index=False)


def quality(arguments):
    print("set", "method", "ap", "log_loss", sep="\t")
    for path in arguments.files:
        table, results = pd.read_parquet(path), {method: [] for method in arguments.methods}
        y, features = table["label"].to_numpy(), table.drop(columns="label")
        codes = {name: features[name].astype("category").cat.codes for name in features.select_dtypes(exclude="number")}
        x = features.assign(**codes).fillna(-1).to_numpy(np.float32)
        for held in folds(table):
            write(arguments, table, held)
            for method, scores in results.items():
                p = theirs(method, x, y, held) if arguments.peer else ours(arguments, method)
                scores.append([average_precision_score(y[held], p), log_loss(y[held], p.clip(1e-7, 1 - 1e-7))])
        for method, scores in results.items():
            print(path.stem, method, *np.mean(scores, axis=0).round(4), sep="\t", flush=True)


def machines(arguments):
    """Our calibration is a rising line, so log-odds should lie on a line with scikit-learn's decision function."""
    print("set", "method", "correlation", "rank_correlation", sep="\t")
    for path in arguments.files:
        table = pd.read_parquet(path)
        held, y, x = folds(table)[0], table["label"].to_numpy(), table.drop(columns="label").to_numpy(float)
        write(arguments, table, held)
        for method, peer in MACHINES.items():
            rows, sign = (~held & (y == 0), -1) if method == "one-class" else (~held, 1)
            scaler = StandardScaler().fit(x[rows])
            margins = sign * peer.fit(scaler.transform(x[rows]), y[rows]).decision_function(scaler.transform(x[held]))
            p = ours(arguments, method)
            kept = (p > 1e-30) & (p < 1 - 1e-6)
            line = np.corrcoef(np.log(p / (1 - p))[kept], margins[kept])[0, 1]
            print(path.stem, method, f"{line:.5f}", f"{spearmanr(p, margins)[0]:.5f}", sep="\t")


def calibration(arguments):
    """The mean probability on fresh rows over the rare share of the training rows, for two kinds of table."""
    x, y = make_classification(200_000, 20, n_informative=10, weights=[0.99], flip_y=0, random_state=7)
    tables = pd.DataFrame(x).add_prefix("x").assign(label=y), generate(200_000, 13, shift=-7.3)
    listed = subprocess.check_output([arguments.program, "train", "--help"], text=True)
    names = re.search(r"members combined: (.*?)\n\s*\n", listed, re.DOTALL)[1].replace(",", " ").split()
    ratios = {method: [] for method in arguments.methods or [*names, *list(MACHINES)[:-1]]}
    for table in tables:
        held = np.arange(len(table)) >= 100_000
        write(arguments, table, held)
        for method, found in ratios.items():
            found.append(ours(arguments, method).mean() / table["label"][~held].mean())
    print(pd.DataFrame(ratios, index=["clusters", "logistic"]).T.round(3).to_csv(sep="\t", index_label="method"))


def speed(arguments):
    """Ours is the whole command, with reading, calibration and held-out figures; the peer's is `fit` alone."""
    x, y = large_table()
    x = StandardScaler().fit_transform(x)
    pd.DataFrame(x).add_prefix("x").assign(label=y).to_parquet(arguments.scratch / "train.parquet")
    print("method", "ours", "peer", "times", sep="\t")
    for method, peer in {**PEERS, **MACHINES}.items():
        if arguments.methods and method not in arguments.methods:
            continue
        start = time.perf_counter()
        train(arguments, method)
        race(method, time.perf_counter() - start, lambda peer=peer: peer.fit(x, y), arguments.cap)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", choices=["quality", "machines", "calibration", "speed"])
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--program", default="target/release/rarebag")
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--peer", action="store_true", help="measure the namesakes' quality, not ours")
    parser.add_argument("--cap", type=float, default=60, help="stop a peer after this long, and report a lower bound")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        arguments.scratch = Path(scratch)
        {run.__name__: run for run in (quality, machines, calibration, speed)}[arguments.run](arguments)


if __name__ == "__main__":
    main()
