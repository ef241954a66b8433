#!/usr/bin/env python3
"""Time each feature through each interface that has it, beside its fastest peer, and print a Markdown table.

    cargo build --release --bins --examples && pip install . -r tests/benchmarks/requirements.txt
    python tests/benchmarks/interfaces.py [--broker amqp://localhost] [--only FEATURE ...]

A peer of the command reads and writes the same files, and a peer of the server parses and writes the same JSON, but
both do so in this process, with their libraries loaded and no network. It takes about five minutes.
"""

import argparse
import contextlib
import functools
import http.client
import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from decisions import Bench, as_json, lightgbm_single_rows
from imbens.ensemble import RUSBoostClassifier
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from peers import measure
from python import best_time
from sklearn.model_selection import cross_validate
from training import generate
from xgboost import DMatrix, XGBClassifier, XGBRegressor

import rarebag

SIZES = (4_000, 200_000)
COLUMNS = 24
# Reasons cost the same for each row, so a part of the large table tells their speed.
MOST_EXPLAINED = 20_000
INTERFACES = ("Command", "Python", "HTTP", "AMQP", "Rust")

Work = Callable[[], Any]
# For each interface: our work, and each peer's by name. A number stands for seconds that are already measured.
Race = dict[str, tuple[Work | float, dict[str, Work | float]]]


def boosters(regress: bool = False) -> dict[str, Any]:
    lightgbm, xgboost = (LGBMRegressor, XGBRegressor) if regress else (LGBMClassifier, XGBClassifier)
    return {"LightGBM": lightgbm(n_jobs=-1, verbose=-1), "XGBoost": xgboost()}


class Course:
    """One generated table, with the ways to reach rarebag."""

    def __init__(self, bench: Bench, rows: int, url: str, broker: str | None) -> None:
        self.bench, self.url, self.broker = bench, urlsplit(url), broker
        self.table = generate(rows, COLUMNS, shift=-5.5)
        self.X, self.y = self.table.drop(columns="label"), self.table["label"]
        self.out = bench.scratch / "out.parquet"
        self.peers = {name: peer.fit(self.X, self.y) for name, peer in boosters().items()}
        self.model = rarebag.RareBagClassifier().fit(self.X, self.y)
        self.model.save(bench.model)
        # The server takes up a new model within a quarter of a second.
        time.sleep(1)

    def command(self, *words: object) -> Work:
        return functools.partial(self.bench.run, *words)

    def post(self, bodies: list[bytes], query: str = "") -> Work:
        connection = http.client.HTTPConnection(self.url.netloc)

        def send() -> None:
            for body in bodies:
                connection.request("POST", self.url.path + query, body)
                answer = connection.getresponse()
                text = answer.read()
                if answer.status != 200:
                    raise RuntimeError(text.decode())

        return send

    def on_table(self, table: pd.DataFrame, words: list[object], ours: Callable, peers: dict[str, Callable]) -> Race:
        """`ours` and `peers` take a frame. `words` are a command and what follows its data."""
        table.to_parquet(path := self.bench.train, index=False)
        from_file = {name: lambda work=work: work(pd.read_parquet(path)) for name, work in peers.items()}
        in_memory = {name: functools.partial(work, table) for name, work in peers.items()}
        line = [words[0], path, "--label", "label", *words[1:]]
        race: Race = {"Command": (self.command(*line), from_file), "Python": (lambda: ours(table), in_memory)}
        if self.broker and words[0] != "resample":
            race["AMQP"] = (self.command(*line, "--broker", self.broker), from_file)
        return race

    def train(self, table: pd.DataFrame, ours: Any, peers: dict[str, Any], *flags: str) -> Race:
        fits = {name: functools.partial(on_split, peer.fit) for name, peer in peers.items()}
        words = ["train", "--out", self.bench.scratch / "other.rbag", *flags]
        return self.on_table(table, words, functools.partial(on_split, ours.fit), fits)

    def score(self, table: pd.DataFrame, explain: int, ours: Callable, peers: dict[str, Callable]) -> Race:
        """`ours` and `peers` take the features, and the peers give a frame."""
        X, path = table.drop(columns="label"), self.bench.fresh
        X.to_parquet(path, index=False)
        bodies = [as_json(table[start : start + 1000]).encode() for start in range(0, len(table), 1000)]

        def from_file(work: Callable) -> None:
            work(pd.read_parquet(path)).to_parquet(self.out)

        def from_json(work: Callable) -> None:
            for body in bodies:
                work(pd.DataFrame(json.loads(body))).to_json(orient="records")

        def each(way: Callable) -> dict[str, Work | float]:
            return {name: functools.partial(way, work) for name, work in peers.items()}

        line = self.command("predict", self.bench.model, path, "--explain", explain, "--out", self.out)
        return {
            "Command": (line, each(from_file)),
            "Python": (lambda: ours(X), each(lambda work: work(X))),
            "HTTP": (self.post(bodies, f"?explain={explain}"), each(from_json)),
        }


def on_split(work: Callable, table: pd.DataFrame) -> Any:
    return work(table.drop(columns="label"), table["label"])


def two_classes(course: Course) -> Race:
    return course.train(course.table, rarebag.RareBagClassifier(), boosters())


def four_classes(course: Course) -> Race:
    label = np.where(course.y == 1, 3, np.digitize(generate_number(course), [-3.5, 3.5]))
    return course.train(course.table.assign(label=label), rarebag.RareBagClassifier(), boosters())


def generate_number(course: Course) -> pd.Series:
    X = course.X
    return X["x0"] * X["x1"] + X["x2"] + np.sin(2 * X["x3"]) + np.random.default_rng(0).normal(size=len(X))


def regression(course: Course) -> Race:
    table = course.table.assign(label=np.exp(generate_number(course) / 3))
    return course.train(table, rarebag.RareBagRegressor(), boosters(regress=True))


def ensemble(method: str, peers: dict[str, Any]) -> Callable[[Course], Race]:
    return lambda course: course.train(
        course.table, rarebag.RareBagClassifier(method=method), peers, "--method", method
    )


def bags(course: Course) -> Race:
    """The peers get each bag's least, greatest and mean values."""
    table = course.table.assign(bag=np.arange(len(course.y)) // 8)
    table["label"] = table.groupby("bag")["label"].transform("max")

    def fit(peer: Any, rows: pd.DataFrame) -> None:
        summary = rows.drop(columns="label").groupby("bag").agg(["min", "max", "mean"])
        peer.fit(summary.to_numpy(), rows.groupby("bag")["label"].max())

    peers = {name: functools.partial(fit, peer) for name, peer in boosters().items()}
    ours = functools.partial(on_split, rarebag.RareBagClassifier(bag="bag").fit)
    return course.on_table(table, ["train", "--bag", "bag", "--out", course.bench.scratch / "other.rbag"], ours, peers)


def comparison(course: Course) -> Race:
    def validate(peer: Any, X: pd.DataFrame, y: pd.Series) -> None:
        for estimator in peer, make_pipeline(SMOTE(), peer):
            cross_validate(estimator, X, y, cv=2, scoring="average_precision")

    peers = {name: functools.partial(on_split, functools.partial(validate, peer)) for name, peer in boosters().items()}
    ours = functools.partial(on_split, functools.partial(rarebag.compare, methods="plain,smote", folds=2))
    return course.on_table(course.table, ["compare", "--methods", "plain,smote", "--folds", 2], ours, peers)


def resampling(course: Course) -> Race:
    ours, peer = (functools.partial(on_split, kind().fit_resample) for kind in (rarebag.samplers.SMOTE, SMOTE))
    words = ["resample", "--method", "smote", "--out", course.out]
    race = course.on_table(course.table, words, ours, {"imbalanced-learn": peer})

    def write() -> None:
        X, y = peer(pd.read_parquet(course.bench.train))
        X.assign(label=y).to_parquet(course.out)

    return race | {"Command": (race["Command"][0], {"imbalanced-learn": write})}


def framed(work: Callable) -> Callable:
    return lambda X: pd.DataFrame(work(X)).add_prefix("c")


def scoring(course: Course) -> Race:
    peers = {name: framed(peer.predict_proba) for name, peer in course.peers.items()}
    return course.score(course.table, 0, course.model.predict_proba, peers)


def one_row(course: Course) -> Race:
    peers, rows = {name: framed(peer.predict_proba) for name, peer in course.peers.items()}, course.table[:2000]
    race, matrix = course.score(rows[:1], 0, course.model.predict_proba, peers), course.X[:2000].to_numpy(float)
    ours = min(course.bench.library(rows)["microseconds"] for _ in range(3))
    booster = course.peers["LightGBM"].booster_
    theirs = min(lightgbm_single_rows(booster, np.ascontiguousarray(matrix)) for _ in range(3))
    arrays = {name: functools.partial(peer.predict_proba, matrix[:1]) for name, peer in course.peers.items()}
    in_python = functools.partial(course.model.predict_proba, matrix[:1])
    return {"Python": (in_python, arrays), "HTTP": race["HTTP"], "Rust": (ours / 1e6, {"LightGBM": theirs / 1e6})}


def reasons(course: Course) -> Race:
    lightgbm, xgboost = course.peers["LightGBM"], course.peers["XGBoost"].get_booster()
    peers = {
        "LightGBM": framed(functools.partial(lightgbm.predict, pred_contrib=True)),
        "XGBoost": framed(lambda X: xgboost.predict(DMatrix(X), pred_contribs=True)),
    }
    return course.score(course.table[:MOST_EXPLAINED], 3, course.model.explain, peers)


def evaluation(course: Course) -> Race:
    """The peers give three metrics without intervals."""
    peers = {
        name: functools.partial(on_split, lambda X, y, peer=peer: measure(y, peer.predict_proba(X)[:, 1]))
        for name, peer in course.peers.items()
    }
    ours = functools.partial(on_split, functools.partial(rarebag.evaluate, course.model))
    race = course.on_table(course.table, ["evaluate"], ours, peers)
    line = course.command("evaluate", course.bench.model, course.bench.train)
    return {"Command": (line, race["Command"][1]), "Python": race["Python"]}


def export(course: Course) -> Race:
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("X", FloatTensorType([None, COLUMNS]))]
    peer = {"onnxmltools": lambda: convert_lightgbm(course.peers["LightGBM"], initial_types=types).SerializeToString()}
    line = course.command("export", course.bench.model, "--out", course.bench.scratch / "model.onnx")
    return {"Command": (line, peer), "Python": (course.model.to_onnx, peer)}


def stream(course: Course) -> Race:
    """River's time for a row is taken from the first thousand."""
    from stream_peer import RiverRun

    river = RiverRun(course.table, 1000)
    river.step(course.table)
    peer = {"River": river.seconds * len(course.y) / 1000}
    race = course.on_table(course.table, ["stream", "--out", course.bench.scratch / "other.rbag"], print, {})
    return {interface: (race[interface][0], peer) for interface in race.keys() - {"Python"}}


FEATURES: dict[str, Callable[[Course], Race]] = {
    "train two classes": two_classes,
    "train four classes": four_classes,
    "train a regression": regression,
    "train on bags": bags,
    "`balanced-forest`": ensemble("balanced-forest", {"imbalanced-learn": BalancedRandomForestClassifier(n_jobs=-1)}),
    "`rusboost`": ensemble("rusboost", {"imbalanced-ensemble": RUSBoostClassifier(random_state=0)}),
    "compare two methods": comparison,
    "resample by SMOTE": resampling,
    "score a table": scoring,
    "score one row": one_row,
    "give reasons": reasons,
    "evaluate": evaluation,
    "export": export,
    "stream": stream,
}


def shown(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.{int(seconds * scale < 10)}f} {unit}"


def run(race: Race, budget: float) -> tuple[dict[str, str], set[str]]:
    """Each interface's time and how many times as fast it is, and the peers that were fastest."""
    seconds = functools.cache(lambda work: best_time(work, budget) if callable(work) else work)
    cells, fastest = {}, set()
    for interface, (ours, peers) in race.items():
        own, peer = seconds(ours), min(peers, key=lambda name, peers=peers: seconds(peers[name]))
        ratio = seconds(peers[peer]) / own
        cells[interface] = f"{shown(own)}, {ratio:,.{int(ratio < 10)}f}x"
        fastest.add(peer)
    return cells, fastest


@contextlib.contextmanager
def worker(binary: Path, broker: str | None) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if broker:
            process = stack.enter_context(subprocess.Popen([binary, "worker", "--quiet", "--broker", broker]))
            stack.callback(process.terminate)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bin", type=Path, default=Path("target/release/rarebag"))
    parser.add_argument("--broker", help="a RabbitMQ, on which one worker is started; without it, AMQP is left out")
    parser.add_argument("--only", nargs="+", default=[""], help="the features whose names hold one of these words")
    parser.add_argument("--rows", nargs="+", type=int, default=SIZES)
    parser.add_argument("--budget", type=float, default=0.7, help="the best counts of the runs begun in these seconds")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    lines: dict[str, list[str]] = {name: [] for name in FEATURES if any(word in name for word in args.only)}
    with tempfile.TemporaryDirectory() as scratch, worker(args.bin, args.broker):
        bench = Bench(args.bin, Path(scratch))
        generate(500, COLUMNS, shift=-3).to_parquet(bench.train)
        bench.fit()
        with bench.server() as url:
            for rows in args.rows:
                course = Course(bench, rows, url, args.broker)
                for name, found in lines.items():
                    cells, fastest = run(FEATURES[name](course), args.budget)
                    row = [name, f"{rows:,}", *(cells.get(way, "") for way in INTERFACES), ", ".join(sorted(fastest))]
                    found.append(f"| {' | '.join(row)} |")
                    print(found[-1], file=sys.stderr, flush=True)
    header = ["Feature", "Rows", *INTERFACES, "Fastest peer"]
    print(f"| {' | '.join(header)} |", "|---" * len(header) + "|", *sum(lines.values(), []), sep="\n")


if __name__ == "__main__":
    main()
