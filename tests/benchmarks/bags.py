"""Bags of rows: accuracy, sharing between tasks, speed beside scikit-learn, and a large table.

python tests/benchmarks/bags.py accuracy|tasks|speed DATA_FOLDER
python tests/benchmarks/bags.py generated|large

DATA_FOLDER holds musk1, musk2, fox, tiger and elephant as Parquet files with the columns `bag` and `label`.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

FAMILIES = [["musk1", "musk2"], ["fox", "tiger", "elephant"]]
ROLES = ["--label", "label", "--bag", "bag"]
SHARING = {"single-task": ["--sharing", "0"], "pooled": ["--sharing", "1"], "multi-task": []}


def run(options, *words):
    """The command's JSON summary, and its seconds."""
    start = time.perf_counter()
    command = [options.binary, *map(str, words), "--json", "--quiet"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output), time.perf_counter() - start


def validate(options, path, methods, *flags):
    """Each method's accuracy under repeated ten-fold validation, with its deviation between repetitions."""
    found = {}
    for seed in range(options.repeats):
        words = ["compare", path, *ROLES, "--folds", 10, "--threshold", 0.5, "--seed", seed, "--methods", methods]
        for method in run(options, *words, *flags)[0]["methods"]:
            found.setdefault(method["method"], []).append(method["metrics"]["accuracy"]["value"])
    return ", ".join(f"{name} {np.mean(values):.3f} (sd {np.std(values):.3f})" for name, values in found.items())


def accuracy(options, _):
    for name in FAMILIES[0] + FAMILIES[1]:
        print(name, validate(options, options.data / f"{name}.parquet", options.methods), flush=True)


def tasks(options, scratch):
    for family in FAMILIES:
        parts = [pd.read_parquet(options.data / f"{name}.parquet").assign(task=name) for name in family]
        table = pd.concat(parts, ignore_index=True)
        # The sets reuse images and molecules, not always row for row, so bags that share any row stay in one fold.
        bags = table.groupby(["task", "bag"]).ngroup().to_numpy()
        rows = pd.factorize(pd.util.hash_pandas_object(table.drop(columns=["task", "bag", "label"]), index=False))[0]
        holds = coo_array((np.ones(len(table)), (bags, rows))).tocsr()
        groups, group_of = connected_components(holds @ holds.T)
        table.assign(group=group_of[bags]).to_parquet(scratch / "tasks.parquet")
        print(f"{', '.join(family)}: {len(group_of)} bags in {groups} groups")
        for name, flags in SHARING.items():
            flags = ["--tasks", "task", "--group", "group", *flags]
            print(" ", name, validate(options, scratch / "tasks.parquet", options.methods, *flags), flush=True)


def planted(rng, directions, count, size, one_in=2):
    """`count` bags of normal rows for each task. A positive bag has one row moved in its task's direction."""
    bag = np.arange(len(directions) * count).repeat(size)
    label = bag % one_in == 0
    culprit = label & (np.arange(len(bag)) % size == bag // one_in % size)
    cells = rng.standard_normal((len(bag), directions.shape[1]), np.float32)
    cells[culprit] += directions[bag[culprit] // count]
    table = pd.DataFrame(cells).add_prefix("x")
    return table.assign(bag=bag, task=bag // count, label=label.astype(int)), culprit


def generated(options, scratch):
    """Eight tasks of twelve bags, whose directions are nearly the same or are at right angles."""
    train, test, model = scratch / "train.parquet", scratch / "test.parquet", scratch / "model.rbag"
    for kind in ["related", "unrelated"]:
        found = {}
        for seed in range(10):
            rng = np.random.default_rng(seed)
            axes = np.linalg.qr(rng.standard_normal((10, 10)))[0]
            directions = 4 * (axes[:8] if kind == "unrelated" else 0.95 * axes[8] + 0.31 * axes[:8])
            planted(rng, directions, 12, 5)[0].to_parquet(train)
            planted(rng, directions, 200, 5)[0].to_parquet(test)
            for method in options.methods.split(","):
                for name, flags in SHARING.items():
                    flags = ["--tasks", "task", "--method", method, "--threshold", 0.5, *flags]
                    run(options, "train", train, *ROLES, "--out", model, *flags)
                    metrics = run(options, "evaluate", model, test)[0]["metrics"]
                    found.setdefault(f"{method} {name}", []).append(metrics["accuracy"]["value"])
        print(kind, ", ".join(f"{name} {np.mean(values):.3f}" for name, values in found.items()), flush=True)


def peer_fit(x, bags, labels, cost):
    """The same alternation over scikit-learn's SVC. `bags` lists each bag's rows."""
    gamma = 1 / x.shape[1]
    positive, negative = ([rows for rows, label in zip(bags, labels, strict=True) if label == side] for side in (1, 0))
    like, unlike = np.concatenate(positive), np.concatenate(negative)
    candidates = []
    for rows in positive:
        others = rbf_kernel(x[rows], x[np.setdiff1d(like, rows)], gamma).mean(1)
        candidates.append(rows[np.argmax(others - rbf_kernel(x[rows], x[unlike], gamma).mean(1))])
    signs = np.r_[np.ones(len(positive)), -np.ones(len(unlike))]
    weights = np.concatenate([np.ones(len(positive)), *(np.full(len(rows), 1 / len(rows)) for rows in negative)])
    last = np.inf
    for _ in range(20):
        fitted = np.r_[candidates, unlike]
        svm = SVC(C=cost, gamma=gamma).fit(x[fitted], signs, sample_weight=weights)
        scores = peer_scores(svm, x)
        moved = [rows[np.argmax(scores[rows])] for rows in positive]
        norm = svm.dual_coef_[0] @ (scores[fitted[svm.support_]] - svm.intercept_)
        objective = norm / 2 + cost * weights @ np.maximum(0, 1 - signs * scores[np.r_[moved, unlike]])
        if moved == candidates or abs(last - objective) < 0.01 * last:
            break
        candidates, last = moved, objective
    return svm


def peer_scores(svm, x):
    """As `decision_function`, through a matrix product, which is several times faster."""
    return rbf_kernel(x, svm.support_vectors_, svm.gamma) @ svm.dual_coef_[0] + svm.intercept_


def speed(options, scratch):
    """Both sides choose among three costs on five folds, and then fit on all bags. Only rarebag's time has reading."""
    path = options.data / "musk2.parquet"
    words = ["train", path, *ROLES, "--method", "mi-svm", "--out", scratch / "model.rbag", "--threads", 1]
    summary, seconds = min((run(options, *words) for _ in range(3)), key=lambda result: result[1])
    print(f"rarebag {seconds:.2f} s, held-out AUC {summary['metrics']['roc_auc']['value']:.3f}", flush=True)

    table = pd.read_parquet(path)
    bags = list(table.groupby("bag").indices.values())
    labels = table.groupby("bag")["label"].first().to_numpy()
    start = time.perf_counter()
    x = table.drop(columns=["bag", "label"]).to_numpy(float)
    x = (x - x.mean(0)) / x.std(0)
    areas = {}
    for cost in (1, 10, 100):
        scores = np.zeros(len(bags))
        for fit, held in StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels):
            svm = peer_fit(x, [bags[bag] for bag in fit], labels[fit], cost)
            scores[held] = [peer_scores(svm, x[bags[bag]]).max() for bag in held]
        areas[cost] = roc_auc_score(labels, scores)
    peer_fit(x, bags, labels, max(areas, key=areas.get))
    print(f"scikit-learn {time.perf_counter() - start:.2f} s, held-out AUC {max(areas.values()):.3f}")


def large(options, scratch):
    """Two million rows of twenty columns, in 100,000 bags of which one in a hundred is positive."""
    train, test, model, out = (scratch / name for name in ["a.parquet", "b.parquet", "model.rbag", "out.parquet"])
    rng, directions = np.random.default_rng(0), np.r_[np.full(4, 2.5), np.zeros(16)][None]
    planted(rng, directions, 100_000, 20, 100)[0].to_parquet(train)
    fresh, culprit = planted(rng, directions, 20_000, 20, 100)
    fresh.to_parquet(test)
    for method in options.methods.split(","):
        seconds = run(options, "train", train, *ROLES, "--method", method, "--out", model)[1]
        scoring = run(options, "predict", model, test, "--out", out)[1]
        precision = run(options, "evaluate", model, test)[0]["metrics"]["average_precision"]["value"]
        found = culprit[pd.read_parquet(out)["instance"].to_numpy() - 1].sum() / culprit.sum()
        print(f"{method}: train {seconds:.1f} s, predict {scoring:.1f} s, AP {precision:.3f}, found {found:.3f}")


def main():
    parts = {part.__name__: part for part in [accuracy, tasks, generated, speed, large]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--binary", default="target/release/rarebag")
    parser.add_argument("--methods", default="focused,mi-svm")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](options, Path(scratch))


if __name__ == "__main__":
    main()
