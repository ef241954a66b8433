#!/usr/bin/env python3
"""Measure what a trained model is used for, on Parquet files with a `label` column.

    decisions.py agreement FOLDER...   predict against serve, the Rust API and onnxruntime
    decisions.py coverage FOLDER       train's held-out figures and threshold targets against fresh rows
    decisions.py speed FOLDER          one-row scoring and reasons beside LightGBM, and serve's throughput

Build first with `cargo build --release --bins --examples`. Needs numpy, pandas, pyarrow, onnxruntime, lightgbm,
and `wrk` on the path.
"""

import argparse
import contextlib
import ctypes
import json
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

LARGE = 90_000


class Bench:
    """The command, and a scratch folder with one table's training rows, fresh rows and model."""

    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch = binary, scratch
        self.train, self.fresh, self.model = (scratch / name for name in ("train.parquet", "fresh.parquet", "m.rbag"))

    def run(self, *words: object) -> Any:
        command = [self.binary, *map(str, words), "--json", "--quiet"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def split(self, table: pd.DataFrame, seed: int, fresh_share: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Splits by the rows' content, so that no fresh row copies a training row."""
        content = pd.factorize(pd.util.hash_pandas_object(table.drop(columns="label"), index=False))[0]
        is_fresh = np.random.default_rng(seed).random(content.max() + 1)[content] < fresh_share
        table[~is_fresh].to_parquet(self.train, index=False)
        table[is_fresh].to_parquet(self.fresh, index=False)
        return table[~is_fresh], table[is_fresh]

    def fit(self) -> Any:
        return self.run("train", self.train, "--label", "label", "--out", self.model)

    @contextlib.contextmanager
    def server(self) -> Iterator[str]:
        command = [
            self.binary,
            "serve",
            self.model,
            "--listen",
            "127.0.0.1:0",
            "--json",
            "-q",
            "--max-body",
            "99999999",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                yield json.loads(process.stdout.readline())["url"] + "/predict"
            finally:
                process.terminate()

    def library(self, rows: pd.DataFrame) -> Any:
        """The values that the Rust API gives row by row, and its microseconds per row."""
        (self.scratch / "rows.json").write_text(as_json(rows))
        command = [self.binary.parent / "examples/single_rows", self.model, self.scratch / "rows.json"]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def as_json(rows: pd.DataFrame) -> str:
    cells = rows.drop(columns="label").astype(object)
    return json.dumps(cells.where(cells.notna(), None).to_dict("records"))


def values_of(scores: pd.DataFrame) -> np.ndarray:
    return (scores.drop(columns="prediction") if scores.shape[1] > 1 else scores).to_numpy(float)


def agreement(bench: Bench, table: pd.DataFrame, _: argparse.Namespace) -> Iterator[dict[str, Any]]:
    import onnxruntime

    rows = bench.split(table, 0, 0.2)[1].head(3000)
    rows.to_parquet(bench.fresh, index=False)
    bench.fit()
    bench.run("predict", bench.model, bench.fresh, "--out", bench.scratch / "scores.parquet")
    expected = values_of(pd.read_parquet(bench.scratch / "scores.parquet"))
    with bench.server() as url, urllib.request.urlopen(url, as_json(rows).encode()) as answer:
        served = values_of(pd.DataFrame(json.load(answer)))
    bench.run("export", bench.model, "--out", bench.scratch / "m.onnx")
    session = onnxruntime.InferenceSession(bench.scratch / "m.onnx")
    feed = {
        column.name: rows[[column.name]].astype("string").fillna("").to_numpy(object)
        if column.type == "tensor(string)"
        else rows[[column.name]].to_numpy(np.float32, na_value=np.nan)
        for column in session.get_inputs()
    }
    found = {"serve": served, "library": bench.library(rows)["values"], "onnxruntime": session.run(None, feed)[0]}
    yield {name: np.abs(np.asarray(values) - expected).max() for name, values in found.items()}


def coverage(bench: Bench, table: pd.DataFrame, args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """`inside`: the fresh figure lies in the stated interval. `agrees`: it does once its own noise is allowed for."""
    is_large = len(table) >= LARGE
    if not args.keep_copies:
        table = table.drop_duplicates(table.columns.drop("label"))
    for seed in range(args.runs):
        if bench.split(table, seed, 0.5)[1]["label"].nunique() < 2:
            continue
        stated, fresh = bench.fit()["metrics"], bench.run("evaluate", bench.model, bench.fresh)["metrics"]
        for rule in ("recall=0.9", "alerts=0.5%") if is_large else ():
            measure = rule.split("=")[0]
            stated[rule] = bench.run("threshold", bench.model, rule)["expected"][measure]
            fresh[rule] = bench.run("evaluate", bench.model, bench.fresh, "--threshold", rule)["observed"][measure]
        for name in stated.keys() & fresh.keys():
            ours, theirs = stated[name], fresh[name]
            gap = theirs["value"] - ours["value"]
            near, far = ("high", "low") if gap > 0 else ("low", "high")
            reach, noise = abs(ours[near] - ours["value"]), abs(theirs[far] - theirs["value"])
            yield {"figure": name, "stated": ours["value"], "fresh": theirs["value"]} | {
                "inside": abs(gap) <= reach,
                "agrees": abs(gap) <= np.hypot(reach, noise),
            }


def lightgbm_single_rows(booster: Any, matrix: np.ndarray) -> float:
    """Microseconds per call of LightGBM's fastest C entry point, less what ctypes costs for a call like it."""
    from lightgbm.basic import _LIB

    config, length, result = ctypes.c_void_p(), ctypes.c_int64(), ctypes.c_double()
    float64, settings = 1, b"num_threads=1"
    _LIB.LGBM_BoosterPredictForMatSingleRowFastInit(
        booster._handle, 0, 0, -1, float64, matrix.shape[1], settings, ctypes.byref(config)
    )
    rows = [ctypes.c_void_p(row.ctypes.data) for row in matrix]
    length, result, seconds = ctypes.byref(length), ctypes.byref(result), []
    for call in (_LIB.LGBM_BoosterPredictForMatSingleRowFast, ctypes.CDLL(None).pthread_self):
        start = time.perf_counter()
        for row in rows:
            call(config, row, length, result)
        seconds.append(time.perf_counter() - start)
    return (seconds[0] - seconds[1]) / len(rows) * 1e6


def speed(bench: Bench, table: pd.DataFrame, _: argparse.Namespace) -> Iterator[dict[str, Any]]:
    import lightgbm

    train, fresh = bench.split(table, 0, 0.2)
    trees = sum(member["trees"] for member in bench.fit()["members"])
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    coded = table.assign(**{name: pd.factorize(table[name], use_na_sentinel=False)[0] for name in text}).drop(
        columns="label"
    )
    labelled = lightgbm.Dataset(
        coded.loc[train.index].to_numpy(float),
        train["label"].to_numpy(),
        categorical_feature=[coded.columns.get_loc(name) for name in text],
    )
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, labelled)
    rows = fresh.sample(min(len(fresh), 2000), random_state=0)
    matrix = np.ascontiguousarray(coded.loc[rows.index].to_numpy(float))
    result = {"trees": trees, "row_us": min(bench.library(rows)["microseconds"] for _ in range(3))}
    result["lightgbm_c_us"] = min(lightgbm_single_rows(booster, matrix) for _ in range(3))
    start = time.perf_counter()
    for row in matrix:
        booster.predict(row[None], num_threads=1)
    result["lightgbm_python_us"] = (time.perf_counter() - start) / len(rows) * 1e6

    rows.to_parquet(bench.fresh, index=False)
    start = time.perf_counter()
    bench.run(
        "predict", bench.model, bench.fresh, "--explain", 3, "--out", bench.scratch / "why.parquet", "--threads", 2
    )
    result["explain_ns"] = (time.perf_counter() - start) / len(rows) / trees * 1e9
    start = time.perf_counter()
    booster.predict(matrix, pred_contrib=True, num_threads=2)
    result["lightgbm_explain_ns"] = (time.perf_counter() - start) / len(rows) / booster.num_trees() * 1e9

    script = bench.scratch / "post.lua"
    script.write_text(f'wrk.method = "POST"\nwrk.body = [==[{as_json(rows.head(1))}]==]\n')
    with bench.server() as url:
        load = subprocess.run(["wrk", "-t1", "-c16", "-d2s", "-s", script, url], check=True, capture_output=True).stdout
    if b"Non-2xx" in load or b"Socket errors" in load:
        raise RuntimeError(load.decode())
    yield result | {"requests_per_s": float(re.search(rb"Requests/sec:\s*(\S+)", load)[1])}


def main() -> None:
    jobs = {job.__name__: job for job in (agreement, coverage, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--bin", type=Path, default=Path("target/release/rarebag"))
    parser.add_argument("--sets", type=lambda names: names.split(","), help="names, comma-separated (default: all)")
    parser.add_argument("--runs", type=int, default=5, help="splits of each table, for coverage")
    parser.add_argument("--keep-copies", action="store_true", help="for coverage: keep repeated rows, each on one side")
    parser.add_argument("--out", type=Path, help="also write every measurement, as CSV")
    args = parser.parse_args()
    files = [path for folder in args.folders for path in sorted(folder.glob("*.parquet"))]
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.bin, Path(scratch))
        for path in (path for path in files if not args.sets or path.stem in args.sets):
            results += [{"set": path.stem} | row for row in jobs[args.job](bench, pd.read_parquet(path), args)]
    table = pd.DataFrame(results)
    if args.out:
        table.to_csv(args.out, index=False)
    if args.job == "coverage":
        print(table[table["figure"].str.contains("=")].groupby(["figure", "set"]).mean().to_string(), end="\n\n")
        print(table.groupby("set")[["inside", "agrees"]].mean().to_string(), end="\n\n")
        table = table.drop(columns="set").groupby("figure").mean().assign(cases=table["figure"].value_counts())
    print(table.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
