#!/usr/bin/env python3
"""Measure training on tables that are longer than memory. Needs the packages in requirements.txt.

long_tables.py memory TABLE --memory 1G [--test TEST]
    time and peak memory under a ceiling, beside one plain decode of the Parquet file by pyarrow
long_tables.py workers TABLE --broker URL
    the scan by one and by two workers of one thread, which this script starts; TABLE may be in an object store
"""

import argparse
import hashlib
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score
from training import Ours

STEPS = {"counted the rows": "count", "drew the first sample": "first_sample", "drew the sample": "sample"}


def decode(path: str, threads: int) -> float:
    """The seconds that it takes to decode every row group once and drop it."""
    metadata, start = pq.read_metadata(path), time.perf_counter()

    def rows(group: int) -> int:
        return pq.ParquetFile(path, metadata=metadata).read_row_group(group, use_threads=False).num_rows

    with ThreadPoolExecutor(threads) as pool:
        assert sum(pool.map(rows, range(metadata.num_row_groups))) == metadata.num_rows
    return time.perf_counter() - start


def train(ours: Ours, table: str, *flags: object) -> dict[str, Any]:
    """One run's seconds, in all and in each pass, its peak memory, what it read, and a hash of its model."""
    command = ours.command(table, "-v", "--log-format", "json", *flags)
    start = last = time.time()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    lines = [json.loads(line) for line in process.stderr or []]
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, lines[-1]
    figures = {"seconds": time.time() - start, "peak_mb": usage.ru_maxrss * 1024 / 1e6}
    for line in (line for line in lines if line["message"] in STEPS):
        moment = datetime.fromisoformat(line["timestamp"]).timestamp()
        figures[STEPS[line["message"]] + "_seconds"], last = moment - last, moment
        figures |= {key: line[key] for key in ["rows", "bytes_read"] if key in line}
    return figures | {"scan_seconds": last - start, "model": hashlib.sha256(ours.model.read_bytes()).hexdigest()[:12]}


def memory(ours: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    results = [{"run": "pyarrow decode", "seconds": decode(args.table, args.threads)}]
    for name, flags in [("no ceiling", []), (args.memory, ["--memory", args.memory])]:
        results.append({"run": name, **train(ours, args.table, "--threads", args.threads, *flags)})
    if args.test:
        y = pq.read_table(args.test, columns=["label"])["label"].to_numpy()
        scores = ours.predict(args.test)["probability"]
        results[-1] |= {"ap": average_precision_score(y, scores), "mean_over_rate": scores.mean() / y.mean()}
    return results


def workers(ours: Ours, args: argparse.Namespace) -> list[dict[str, Any]]:
    started, results = [], []
    try:
        for count in [1, 2]:
            command = [ours.binary, "worker", "--threads", "1", "--broker", args.broker, "--allow", args.table, "-q"]
            started.append(subprocess.Popen(command))
            time.sleep(1)
            results.append({"workers": count, **train(ours, args.table, "--broker", args.broker)})
    finally:
        for worker in started:
            worker.terminate()
            worker.wait()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["memory", "workers"])
    parser.add_argument("table")
    parser.add_argument("--bin", default="rarebag")
    parser.add_argument("--memory", default="1G")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--broker")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for result in {"memory": memory, "workers": workers}[args.measure](Ours(args.bin, Path(scratch)), args):
            print(json.dumps({key: round(v, 3) if isinstance(v, float) else v for key, v in result.items()}))


if __name__ == "__main__":
    main()
