"""The figures of docs/stream.md.

cargo build --release -p rarebag
python tests/benchmarks/stream.py sampling DATA_FOLDER
python tests/benchmarks/stream.py river DATA_FOLDER [--cache river.json]
python tests/benchmarks/stream.py speed | memory | rare

DATA_FOLDER holds Parquet files with a column `label`, in order of arrival; `sampling` needs adult.parquet.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

BINARY = os.environ.get("RAREBAG_BIN", str(Path(__file__).parents[2] / "target/release/rarebag"))
CHUNK = 1000
CONCEPT_ROWS = 20_000
# River takes about a millisecond a row, so longer sets are cut here for both.
MOST_ROWS = 50_000


def hyperplane(rows: int, seed: int, noise: float = 0.0, rare_share: float | None = None) -> pd.DataFrame:
    """Five uniform columns, and a label by a hyperplane whose weights are drawn anew for each concept."""
    rng = np.random.default_rng(seed)
    x = rng.random((rows, 5)).round(4)
    label = np.empty(rows, dtype=np.int8)
    for start in range(0, rows, CONCEPT_ROWS):
        weights = rng.random(5)
        height = x[start : start + CONCEPT_ROWS] @ weights
        bar = weights.sum() / 2 if rare_share is None else np.quantile(height, 1 - rare_share)
        label[start : start + CONCEPT_ROWS] = height >= bar
    label ^= rng.random(rows) < noise
    return pd.DataFrame(x, columns=[f"x{column}" for column in range(5)]).assign(label=label)


def write(frame: pd.DataFrame, path: Path) -> Path:
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path)
    return path


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def stream(data: Path, flags: str = "") -> dict:
    """The command's summary, with the whole process's CPU and wall time."""
    words = [BINARY, "stream", data, "--label", "label", "--json", "--quiet", *flags.split()]
    cpu, wall = cpu_seconds(), time.perf_counter()
    summary = json.loads(subprocess.run(words, cwd=data.parent, check=True, stdout=subprocess.PIPE).stdout)
    values = {name: estimate["value"] for name, estimate in summary["metrics"].items()}
    return summary | values | {"cpu": cpu_seconds() - cpu, "wall": time.perf_counter() - wall}


def sampling(options: argparse.Namespace, folder: Path) -> None:
    """Accuracy and CPU time against the sampling rate, as means over three seeds."""
    adult = pd.read_parquet(options.data / "adult.parquet").replace("?", None).dropna()
    sets = {
        "hyperplane": lambda seed: hyperplane(100_000, seed),
        "hyperplane, 10% noise": lambda seed: hyperplane(100_000, seed, noise=0.1),
        f"Adult, {len(adult)} rows": lambda seed: adult,
    }
    for name, make in sets.items():
        files = [write(make(seed), folder / f"{seed}.csv") for seed in range(3)]

        def cell(flags: str, files: list[Path] = files) -> str:
            runs = [stream(file, f"{flags} --threshold 0.5 --threads 1 --seed {at}") for at, file in enumerate(files)]
            return f"{100 * np.mean([r['accuracy'] for r in runs]):.1f} ({1e3 * np.mean([r['cpu'] for r in runs]):.0f})"

        print(f"{name}: none {cell('--sampling none')}, default {cell('')}")
        for rule in ["uniform", "error", "variance"]:
            cells = [cell(f"--sampling {rule} --rate {rate}") for rate in [0.1, 0.2, 0.3, 0.5, 0.7, 0.9]]
            print(f"| {rule} | {' | '.join(cells)} |", flush=True)


def river(options: argparse.Namespace, folder: Path) -> None:
    """Accuracy after the first chunk, and CPU time, beside River's adaptive random forest."""
    cache = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    table = []
    for path in sorted(options.data.glob("*.parquet")):
        frame = pd.read_parquet(path)[:MOST_ROWS]
        if path.stem not in cache:
            from stream_peer import RiverRun

            run = RiverRun(frame, CHUNK)
            while run.step(frame):
                pass
            cache[path.stem] = run.result()
            if options.cache:
                options.cache.write_text(json.dumps(cache))
        frame.to_parquet(data := folder / path.name)
        ours, peer = stream(data, "--threshold 0.5 --threads 1"), cache[path.stem]
        stream(data, "--threshold 0.5 --chunk 50 --predictions small.csv")
        right = pd.read_csv(folder / "small.csv")["prediction"].to_numpy() == frame["label"].to_numpy()
        row = {"set": path.stem, "rows": len(frame), "ours": ours["accuracy"], "river": peer["delayed"]}
        row |= {"ours, chunk 50": right[CHUNK:].mean(), "river, undelayed": peer["prompt"]}
        table.append(row | {"our seconds": ours["cpu"], "river's seconds": peer["seconds"]})
    results = pd.DataFrame(table).set_index("set").astype(float)
    results.loc["mean"] = results.mean()
    print(results.assign(times=results["river's seconds"] / results["our seconds"]).round(4).to_string())


def speed(_: argparse.Namespace, folder: Path) -> None:
    """Rows a second by the clock, from the process's start to its end."""
    data = write(hyperplane(3_000_000, 0), folder / "hyperplane.csv")
    for flags in ["--threshold 0.5"] * 3 + ["", "--threshold 0.5 --threads 1"]:
        run = stream(data, flags)
        rate, drifts = run["rows"] / run["wall"], run["overall"]["drifts"]
        print(f"{flags or 'no flags'}: accuracy {run['accuracy']:.4f}, {rate:,.0f} rows a second, {drifts} drifts")


def memory(options: argparse.Namespace, folder: Path) -> None:
    """Resident memory while a million rows of CSV go down a pipe again and again."""
    header, rows = write(hyperplane(1_000_000, 0), folder / "rows.csv").read_bytes().split(b"\n", 1)
    words = [BINARY, "stream", "-", "--label", "label", "--threshold", "0.5", "--checkpoint", "state", "--quiet"]
    with subprocess.Popen(words, cwd=folder, stdin=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(header + b"\n")
        for millions in range(1, options.millions + 1):
            process.stdin.write(rows)
            if millions % 10 == 0:
                status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                sizes = [" ".join(line.split()) for line in status if line.startswith(("VmRSS", "VmHWM"))]
                checkpoint = sum(file.stat().st_size for file in folder.glob("state"))
                print(f"{millions} million rows: {', '.join(sizes)}, checkpoint {checkpoint} B", flush=True)


def rare(_: argparse.Namespace, folder: Path) -> None:
    """Average precision at 1:100 after the first concept, on which the model that is trained once is trained."""
    from sklearn.metrics import average_precision_score

    table = []
    for seed in range(5):
        frame = hyperplane(400_000, seed, rare_share=1 / 101)
        data, first = write(frame, folder / "all.csv"), write(frame[:CONCEPT_ROWS], folder / "first.csv")

        def score(labels: pd.Series = frame["label"]) -> float:
            scores = pd.read_csv(folder / "scores.csv")["probability"]
            return float(average_precision_score(labels[CONCEPT_ROWS:], scores[CONCEPT_ROWS:]))

        for words in [["train", first, "--label", "label"], ["predict", "model.rbag", data, "--out", "scores.csv"]]:
            subprocess.run([BINARY, *words, "--quiet"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        row = {"trained once": score()}
        for flags in ["", "--sampling error", "--sampling variance", "--sampling none"]:
            stream(data, f"{flags} --predictions scores.csv")
            row[flags or "default"] = score()
        table.append(row)
    print(pd.DataFrame(table).agg(["mean", "min", "max"]).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = {run.__name__: run for run in [sampling, river, speed, memory, rare]}
    parser.add_argument("what", choices=commands)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--cache", type=Path, help="keeps River's results, which take minutes")
    parser.add_argument("--millions", type=int, default=100, help="the rows of `memory`")
    options = parser.parse_args()
    if options.what in ("sampling", "river") and not options.data:
        parser.error("name the data folder")
    with tempfile.TemporaryDirectory() as folder:
        commands[options.what](options, Path(folder))


if __name__ == "__main__":
    main()
