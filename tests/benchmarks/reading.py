"""Reading beside pyarrow, and how its time and memory grow with rows and columns.

cargo build --release -p rarebag-table --example read
python tests/benchmarks/reading.py make FOLDER     writes the tables, about 4 GB
python tests/benchmarks/reading.py speed FOLDER [--threads 2] [--only NAME ...]
python tests/benchmarks/reading.py growth FOLDER
"""

import argparse
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

READER = Path(__file__).parents[2] / "target/release/examples/read"
Maker = Callable[[np.random.Generator, int], pa.Table]


def measurements(columns: int) -> Maker:
    def make(rng: np.random.Generator, rows: int) -> pa.Table:
        values = {f"v{i}": rng.standard_normal(rows, np.float32).round(4) for i in range(columns)}
        return pa.table({**values, "label": (rng.random(rows) < 0.05).astype(np.int8)})

    return make


def payments(rng: np.random.Generator, rows: int) -> pa.Table:
    def words(start: str, levels: int) -> pa.Array:
        return pc.binary_join_element_wise(start, pa.array(rng.integers(0, levels, rows)).cast(pa.string()), "")

    columns = {
        "id": words("TX-", 10**12),
        "at": pa.array(rng.integers(1_700_000_000, 1_730_000_000, rows), pa.timestamp("s")),
        "shop": words("Shop, branch ", 5000),
        "city": words("City ", 300),
        "channel": words("c", 4),
        "amount": rng.lognormal(3.5, 1.2, rows).round(2),
    }
    table = measurements(6)(rng, rows)
    return pa.table({**columns, **dict(zip(table.column_names, table.columns, strict=True))})


TABLES = {
    "measurements.csv": (measurements(30), 4_500_000),
    "payments.csv": (payments, 8_500_000),
    "measurements.parquet": (measurements(30), 4_500_000),
    **{
        f"{rows}x{columns}.{extension}": (measurements(columns), rows)
        for extension in ("csv", "parquet")
        for rows, columns in [(2000, 3000), (20_000, 3000), (2000, 30_000)]
    },
}


def make(args: argparse.Namespace) -> None:
    args.folder.mkdir(exist_ok=True)
    for name, (maker, rows) in TABLES.items():
        rng = np.random.default_rng(0)
        writer = pyarrow.csv.CSVWriter if name.endswith(".csv") else pyarrow.parquet.ParquetWriter
        with writer(args.folder / name, maker(rng, 1).schema) as out:
            for start in range(0, rows, 250_000):
                out.write_table(maker(rng, min(250_000, rows - start)))


def ours(path: Path, threads: int) -> tuple[float, float]:
    """The seconds that reading for training takes, and the process's peak memory in MB."""
    environment = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    with subprocess.Popen([READER, path, "label"], stdout=subprocess.PIPE, env=environment) as process:
        seconds = float(process.stdout.read().split()[-1])
        return seconds, os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def time_pyarrow(path: Path, threads: int) -> float:
    pa.set_cpu_count(threads)
    start = time.perf_counter()
    (pyarrow.csv.read_csv if path.suffix == ".csv" else pyarrow.parquet.read_table)(path)
    return time.perf_counter() - start


def theirs(path: Path, threads: int) -> float:
    """In a fresh process, as ours is, so that neither side reuses memory. Imports are not timed."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_pyarrow, (path, threads))


def speed(args: argparse.Namespace) -> None:
    for name in args.only or list(TABLES)[:3]:
        path = args.folder / name
        runs = [(ours(path, args.threads)[0], theirs(path, args.threads)) for _ in range(3)]
        mine, peer = np.min(runs, axis=0)
        megabytes = path.stat().st_size / 1e6
        print(f"{name:24}{megabytes:6.0f} MB  rarebag {mine:.2f} s  pyarrow {peer:.2f} s  {peer / mine:.1f}x")


def growth(args: argparse.Namespace) -> None:
    for name in list(TABLES)[3:]:
        seconds, megabytes = np.min([ours(args.folder / name, args.threads) for _ in range(3)], axis=0)
        print(f"{name:24}{seconds:7.3f} s {megabytes:6.0f} MB")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (make, speed, growth)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
