"""Rarebag's samplers beside imbalanced-learn's: the rows that they pick, and their speed.

cargo build --release -p rarebag-samplers --example time_chain
python tests/benchmarks/samplers.py agree DATA_FOLDER
python tests/benchmarks/samplers.py speed [--cap SECONDS] [--only NAME ...]
"""

import argparse
import json
import multiprocessing
import os
import signal
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn import combine
from imblearn import over_sampling as over
from imblearn import under_sampling as under
from sklearn.datasets import make_classification

DETERMINISTIC = {
    "near-miss": under.NearMiss(n_jobs=-1),
    "near-miss/version=2": under.NearMiss(version=2, n_jobs=-1),
    "near-miss/version=3": under.NearMiss(version=3, n_jobs=-1),
    "tomek": under.TomekLinks(n_jobs=-1),
    "enn": under.EditedNearestNeighbours(n_jobs=-1),
    "enn/agreement=mode": under.EditedNearestNeighbours(kind_sel="mode", n_jobs=-1),
    "repeated-enn": under.RepeatedEditedNearestNeighbours(n_jobs=-1),
    "all-knn": under.AllKNN(n_jobs=-1),
    "neighbourhood-cleaning": under.NeighbourhoodCleaningRule(n_jobs=-1),
}
RANDOM = {
    "random-under": under.RandomUnderSampler(random_state=0),
    "condensed-nn": under.CondensedNearestNeighbour(random_state=0, n_jobs=-1),
    "one-sided": under.OneSidedSelection(random_state=0, n_jobs=-1),
    "instance-hardness": under.InstanceHardnessThreshold(random_state=0, n_jobs=-1),
    "cluster-centroids": under.ClusterCentroids(random_state=0),
    "cluster-medoids": under.ClusterCentroids(random_state=0, voting="hard"),
    "random-over": over.RandomOverSampler(random_state=0),
    "random-over/smoothing=1": over.RandomOverSampler(random_state=0, shrinkage=1),
    "smote": over.SMOTE(random_state=0),
    "borderline-smote": over.BorderlineSMOTE(random_state=0),
    "svm-smote": over.SVMSMOTE(random_state=0),
    "kmeans-smote/balance=0.01": over.KMeansSMOTE(random_state=0, cluster_balance_threshold=0.01, n_jobs=-1),
    "adasyn": over.ADASYN(random_state=0),
    "smote-enn": combine.SMOTEENN(random_state=0, n_jobs=-1),
    "smote-tomek": combine.SMOTETomek(random_state=0, n_jobs=-1),
}
SETS = [
    "imbalanced/wilt",
    "imbalanced/oil_spill",
    "imbalanced/satimage",
    "multiclass/glass",
    "small/wine",
    "small/sonar",
]


def ours(program, chain, x, y):
    with tempfile.TemporaryDirectory() as folder:
        cells, classes = Path(folder, "cells"), Path(folder, "classes")
        x.astype("<f4").tofile(cells)
        y.astype("<u2").tofile(classes)
        return json.loads(subprocess.check_output([program, f"{chain}/unscaled/may-empty", cells, classes]))


def agree(arguments):
    print("set", "sampler", "kept", "differing", sep="\t")
    for name in SETS:
        table = pd.read_parquet(arguments.data / f"{name}.parquet")
        y = np.unique(table.pop("label"), return_inverse=True)[1]
        # A trace of noise removes ties, which either side may break as it likes.
        x = table.to_numpy(float)
        x = (x + np.random.default_rng(0).normal(size=x.shape) * x.std(axis=0) * 0.01).astype("f4").astype(float)
        for chain, peer in DETERMINISTIC.items():
            peer.fit_resample(x, y)
            kept = set(ours(arguments.program, chain, x, y)["copied"])
            print(name, chain, len(kept), len(kept ^ set(peer.sample_indices_)), sep="\t")


def time_peer(run, answer):
    os.setpgid(0, 0)  # So that a capped peer's own workers can be stopped with it.
    began, times = time.perf_counter(), []
    while len(times) < 5 and time.perf_counter() - began < 0.3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    answer.send(min(times))
    signal.pause()


def race(name, seconds, run_peer, cap):
    """Prints our time beside the peer's. A peer that passes the cap is stopped, which gives a lower bound."""
    receiver, sender = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=time_peer, args=(run_peer, sender))
    process.start()
    sender.close()
    bound, theirs = ("", receiver.recv()) if receiver.poll(cap) else (">", cap)
    os.killpg(process.pid, signal.SIGKILL)
    process.join()
    print(name, f"{seconds:.4f}", f"{bound}{theirs:.4f}", f"{bound}{theirs / seconds:.1f}", sep="\t", flush=True)


def large_table():
    x, y = make_classification(100_000, 20, n_informative=15, n_redundant=0, weights=[0.98], flip_y=0, random_state=0)
    return x.astype("f4"), y


def speed(arguments):
    x, y = large_table()
    print("sampler", "ours", "imbalanced-learn", "times", sep="\t")
    for chain, peer in {**DETERMINISTIC, **RANDOM}.items():
        if not arguments.only or chain in arguments.only:
            seconds = ours(arguments.program, chain, x, y)["seconds"]
            race(chain, seconds, lambda peer=peer: peer.fit_resample(x, y), arguments.cap)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", default="target/release/examples/time_chain")
    commands = parser.add_subparsers(required=True)
    agreeing, timing = commands.add_parser("agree"), commands.add_parser("speed")
    agreeing.add_argument("data", type=Path)
    agreeing.set_defaults(run=agree)
    timing.add_argument("--cap", type=float, default=60, help="stop a peer after this long, and report a lower bound")
    timing.add_argument("--only", nargs="+")
    timing.set_defaults(run=speed)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arguments.run(arguments)


if __name__ == "__main__":
    main()
