#!/usr/bin/env python3
"""Measure training where `peers.py` does not reach. Needs the packages in requirements.txt.

training.py shapes                    generated tables of unusual shapes, beside LightGBM
training.py targets FOLDER...         several classes and regression, beside LightGBM, over five folds
training.py threads FILE...           two threads against one, for the ensemble and for one member
training.py scale TRAIN TEST          time, peak memory and average precision on one very large table
training.py frontier FOLDER PLOT.svg  quality against time on the large tables, for each effort and peer
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from peers import LARGE, fit_peer, folds, geomean, read
from sklearn.metrics import average_precision_score, log_loss


class Ours:
    """The command, with a scratch folder."""

    def __init__(self, binary: str, scratch: Path) -> None:
        self.binary, self.scratch, self.model = binary, scratch, scratch / "model.rbag"

    def command(self, train: Path, *flags: object) -> list[str]:
        return [self.binary, "train", *map(str, [train, "--label", "label", "--out", self.model, *flags])]

    def fit(self, train: Path, *flags: object, threads: int = 2) -> None:
        subprocess.run(self.command(train, "--threads", threads, *flags), check=True, capture_output=True)

    def predict(self, rows: Path) -> pd.DataFrame:
        scores = self.scratch / "scores.parquet"
        subprocess.run([self.binary, "predict", self.model, rows, "--out", scores], check=True, capture_output=True)
        return pd.read_parquet(scores)

    def save(self, train: pd.DataFrame, test: pd.DataFrame) -> tuple[Path, Path]:
        paths = self.scratch / "train.parquet", self.scratch / "test.parquet"
        train.to_parquet(paths[0], index=False)
        test.drop(columns="label").to_parquet(paths[1], index=False)
        return paths


def timed(runs: int, work: Callable[..., Any], *args: object, **options: object) -> tuple[float, Any]:
    """The median seconds of `work`, and its last result."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work(*args, **options)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def generate(rows: int, columns: int, shift: float, zeros: float = 0, levels: int = 0) -> pd.DataFrame:
    """Log-odds of `shift` plus sums, a product and a step of the first dozen columns."""
    rng = np.random.default_rng(rows + columns)
    x = rng.standard_normal((rows, columns), np.float32)
    if zeros:
        x = np.abs(x) * 3 * (rng.random(x.shape, np.float32) >= zeros)
    odds = shift + x[:, 0] - x[:, 1] + x[:, 2] * x[:, 3] + 2 * (x[:, 4] > 1) + 0.3 * x[:, 5:12].sum(1)
    table = pd.DataFrame(x).add_prefix("x")
    if levels:
        level = (levels * rng.random(rows) ** 2).astype(int)
        odds += rng.normal(0, 1.5, levels)[level]
        table["shop"] = np.char.add("s", level.astype(str))
    return table.assign(label=(rng.logistic(size=rows) < odds).astype(np.int8))


SHAPES: dict[str, tuple[int, dict[str, Any]]] = {
    "300 rows": (300, {"columns": 12, "shift": -4}),
    "5,000 columns": (3_000, {"columns": 5_000, "shift": -4.5}),
    "50,000 levels": (300_000, {"columns": 12, "shift": -6.5, "levels": 50_000}),
    "95% zeros": (100_000, {"columns": 300, "shift": -6, "zeros": 0.95}),
    "balanced, 5,000 rows": (5_000, {"columns": 20, "shift": -0.3}),
    "balanced, 200,000 rows": (200_000, {"columns": 20, "shift": -0.3}),
}


def shapes(ours: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    results = []
    for name, (rows, shape) in SHAPES.items():
        table = generate(rows + max(rows // 4, 5_000), **shape)
        (train, test), y = ours.save(table[:rows], table[rows:]), table["label"][rows:]
        our_seconds, _ = timed(args.runs, ours.fit, train, "--rare", 1)
        peer_seconds, peer = timed(args.runs, fit_peer, "lightgbm", train, 2)
        results.append(
            {
                "shape": name,
                "seconds": our_seconds,
                "lightgbm_seconds": peer_seconds,
                "ap": average_precision_score(y, ours.predict(test)["probability"]),
                "lightgbm_ap": average_precision_score(y, peer(read(test))),
            }
        )
    return results


def class_scores(y: np.ndarray, p: np.ndarray) -> dict[str, float]:
    classes = np.unique(y)
    precisions = [average_precision_score(y == label, p[:, i]) for i, label in enumerate(classes)]
    return {"macro_ap": float(np.mean(precisions)), "log_loss": log_loss(y, np.clip(p, 1e-7, 1), labels=classes)}


def number_scores(y: np.ndarray, p: np.ndarray) -> dict[str, float]:
    low, high = np.quantile(y, [0.25, 0.75])
    rare, squares = np.abs(y - (low + high) / 2) > 2 * (high - low), (y - p[:, 0]) ** 2
    return {"rmse": np.sqrt(squares.mean()), "rare_rmse": np.sqrt(squares[rare].mean())}


def targets(ours: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    results = []
    for path in (file for folder in args.paths for file in sorted(folder.glob("*.parquet"))):
        table = read(path)
        y, x = table["label"].to_numpy(), table.drop(columns="label")
        regress = pd.api.types.is_numeric_dtype(table["label"]) and len(np.unique(y)) > 20
        columns = ["prediction"] if regress else [f"probability_{label}" for label in np.unique(y)]
        fold, order = np.empty(len(y), int), np.random.default_rng(0).permutation(len(y))
        fold[order if regress else order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % 5
        scores = {name: np.zeros((len(y), len(columns))) for name in ("rarebag", "lightgbm")}
        seconds = dict.fromkeys(scores, 0.0)
        for held in (fold == k for k in range(5)):
            train, test = ours.save(table[~held], table[held])
            seconds["rarebag"] += timed(1, ours.fit, train, "--objective", "regress" if regress else "classify")[0]
            scores["rarebag"][held] = ours.predict(test)[columns]
            peer = (LGBMRegressor if regress else LGBMClassifier)(n_jobs=2, verbose=-1)
            seconds["lightgbm"] += timed(1, peer.fit, x[~held], y[~held])[0]
            scores["lightgbm"][held] = peer.predict(x[held])[:, None] if regress else peer.predict_proba(x[held])
        measure = number_scores if regress else class_scores
        results += [{"set": path.stem, "method": m, "seconds": seconds[m] / 5, **measure(y, scores[m])} for m in scores]
    return results


def threads(ours: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    def speedup(path: Path, *flags: object) -> float:
        one, two = (timed(args.runs, ours.fit, path, *flags, threads=count)[0] for count in (1, 2))
        return one / two

    rows = [{"set": p.name, "ensemble": speedup(p), "one_member": speedup(p, "--members", 1)} for p in args.paths]
    return [*rows, {"set": "geometric mean", **{k: geomean([r[k] for r in rows]) for k in ("ensemble", "one_member")}}]


def scale(ours: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    """Each side runs in a process of its own, which the kernel reports the peak memory of."""
    train, test = args.paths
    y, results = pq.read_table(test, columns=["label"])["label"].to_numpy(), []
    for method in ["rarebag", *args.peers]:
        peer = [sys.executable, __file__, "fit_apart", str(train), str(test), "--peers", method]
        start = time.perf_counter()
        process = subprocess.Popen(ours.command(train, "--threads", 2) if method == "rarebag" else peer, stdout=-1)
        output, usage = process.stdout.read() if process.stdout else b"", os.wait4(process.pid, 0)[2]
        figures = {"seconds": time.perf_counter() - start, "peak_gb": usage.ru_maxrss / 2**20}
        if method == "rarebag":
            figures["ap"] = average_precision_score(y, ours.predict(test)["probability"])
        else:
            figures |= json.loads(output.splitlines()[-1])[0]
        results.append({"method": method, **figures})
    return results


def fit_apart(_: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    import lightgbm  # noqa: F401 (imported now, so that the timing leaves it out)

    seconds, peer = timed(1, fit_peer, args.peers[0], args.paths[0], 2)
    rows = read(args.paths[1])
    return [{"seconds": seconds, "ap": average_precision_score(rows.pop("label"), peer(rows))}]


EFFORTS = ["quick", "standard", "thorough"]


def plot(means: pd.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    axes.plot("seconds", "ap", "o-", data=means.loc[EFFORTS], label="rarebag, by --effort")
    axes.plot("seconds", "ap", "s", color="grey", data=means.drop(EFFORTS), label="peers")
    for method, (seconds, precision) in means.iterrows():
        axes.annotate(str(method), (seconds, precision), (0, 7), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="seconds from file to model (geometric mean)", ylabel="mean average precision")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    axes.legend(loc="lower left")
    figure.savefig(path, metadata={"Date": None})


def frontier(ours: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    rows = []
    for path in (p for p in sorted(args.paths[0].glob("*.parquet")) if pq.read_metadata(p).num_rows >= LARGE):
        train, test, y = next(folds(path, ours.scratch))
        for method in [*EFFORTS, *args.peers]:
            if method in EFFORTS:
                seconds, p = timed(args.runs, ours.fit, train, "--effort", method)[0], ours.predict(test)["probability"]
            else:
                seconds, peer = timed(1, fit_peer, method, train, 2)
                p = peer(read(test))
            rows.append({"method": method, "seconds": seconds, "ap": average_precision_score(y, p)})
    means = pd.DataFrame(rows).groupby("method", sort=False).agg({"seconds": geomean, "ap": "mean"})
    plot(means, args.paths[1])
    return list(means.reset_index().to_dict("records"))


def main() -> None:
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (shapes, targets, threads, scale, fit_apart, frontier)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--bin", default="target/release/rarebag")
    parser.add_argument("--peers", type=lambda names: names.split(","), default=["lightgbm", "lightgbm_tuned"])
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = jobs[args.job](Ours(args.bin, Path(scratch)), args)
    print(pd.DataFrame(results).round(4).to_string(index=False), json.dumps(results, default=float), sep="\n")


if __name__ == "__main__":
    main()
