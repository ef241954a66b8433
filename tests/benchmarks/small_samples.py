"""Fisher features, entropy balancing and the GAN on small tables, with each stage switched off in turn.

python tests/benchmarks/small_samples.py sets DATA_FOLDER
python tests/benchmarks/small_samples.py gaussians --plot docs/gaussians.png

The classifier is k-nearest neighbours on standardised inputs. Every variant sees the same splits.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from generation import resample
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

TRAINING_ROWS = {"iris": 75, "sonar": 100, "ionosphere": 202, "wine": 89}
JITTER = "random-over/smoothing=1"
# Whether each uses Fisher features, and its sampler.
VARIANTS = {
    "no augmentation": (False, None),
    "SMOTE": (False, "smote"),
    "jitter": (False, JITTER),
    "all three stages": (True, "gan"),
    "no Fisher features": (False, "gan"),
    "no entropy balancing": (True, "gan/ratio=1:1"),
    "no GAN": (True, "random-over/entropy"),
    "Fisher features alone": (True, None),
}
BELLS = [multivariate_normal([0, 0]), multivariate_normal([1.5, 1], [[0.6, -0.3], [-0.3, 0.6]])]
ABUNDANT_ROWS, RATIOS = 500, [2, 5, 20, 50]


def as_table(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(label=y)


def fisher_transform(program, x, y, seed):
    """The features that `train --features fisher` stores, read from the model's header."""
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "table.parquet"), Path(folder, "model.rbag")
        as_table(x, y).to_parquet(table)
        flags = ["--label=label", "--features=fisher", "--method=plain", "--learner=logistic", f"--seed={seed}"]
        subprocess.run([program, "train", table, f"--out={model}", "--quiet", *flags], check=True, capture_output=True)
        header = json.JSONDecoder().raw_decode(model.read_bytes()[16:].decode(errors="replace"))[0]
    columns = np.array([int(feature["name"][1:]) for feature in header["schema"]["features"]])

    def feature(machine, rows):
        inputs, rbf = pd.DataFrame(one["scaled"] for one in machine["encoder"]["inputs"]), machine["function"]["rbf"]
        scaled = (rows[:, columns[inputs["column"]]] - inputs["centre"].to_numpy()) * inputs["scale"].to_numpy()
        distances = cdist(scaled, np.reshape(rbf["vectors"], (-1, len(inputs))), "sqeuclidean")
        return np.exp(-rbf["gamma"] * distances) @ rbf["coefficients"] + machine["bias"]

    return lambda rows: np.column_stack([feature(machine, rows) for machine in header["fisher"]])


def new_rows(program, x, y, method, seed):
    made = resample(program, as_table(x, y), method, f"--seed={seed}")[0]
    return made.drop(columns="label").to_numpy(), made["label"].to_numpy()


def run_variants(program, x, y, test_x, seed, neighbours, options=""):
    """Each variant's class probabilities for the test rows."""
    spaces = [StandardScaler().fit(x).transform, fisher_transform(program, x, y, seed)]
    for name, (uses_fisher, method) in VARIANTS.items():
        rows, labels = spaces[uses_fisher](x), y
        if method:
            made, classes = new_rows(program, rows, y, method + options, seed)
            rows, labels = np.vstack([rows, made]), np.concatenate([y, classes])
        yield name, KNeighborsClassifier(neighbours).fit(rows, labels).predict_proba(spaces[uses_fisher](test_x))


def show(results, digits):
    """Means, each with the standard error of its difference from no augmentation."""
    scores = pd.DataFrame(results, columns=["case", "seed", "variant", "score"])
    scores = scores.pivot(index=["case", "seed"], columns="variant", values="score")[scores["variant"].unique()]
    errors = scores.sub(scores["no augmentation"], axis=0).groupby("case").sem()
    written = f"{{:.{digits}f}}".format
    print((scores.groupby("case").mean().map(written) + " ± " + errors.map(written)).T.to_string())


def sets(arguments):
    results = []
    for name, size in TRAINING_ROWS.items():
        table = pd.read_parquet(arguments.data / "small" / f"{name}.parquet")
        y = np.unique(table.pop("label"), return_inverse=True)[1]
        for seed in range(arguments.repeats):
            parts = train_test_split(table.to_numpy(float), y, train_size=size, stratify=y, random_state=seed)
            x, test_x, train_y, test_y = parts
            # These sets are nearly balanced, so every sampler also triples all classes.
            for variant, shares in run_variants(arguments.program, x, train_y, test_x, seed, 5, "/times=3"):
                results.append((name, seed, variant, 100 * np.mean(shares.argmax(axis=1) == test_y)))
    show(results, 1)


def draw(sizes, seed):
    draws = np.random.default_rng(seed)
    x = np.vstack([bell.rvs(size, draws) for bell, size in zip(BELLS, sizes, strict=True)])
    return x, np.repeat([0, 1], sizes)


def gaussians(arguments):
    results, (test_x, test_y) = [], draw([4000, 4000], 10**6)
    for ratio in RATIOS:
        for seed in range(arguments.repeats):
            x, y = draw([ABUNDANT_ROWS, ABUNDANT_ROWS // ratio], seed)
            for variant, shares in run_variants(arguments.program, x, y, test_x, seed, 25):
                results.append((ratio, seed, variant, roc_auc_score(test_y, shares[:, 1])))
    show(results, 3)
    print(f"the best possible: {roc_auc_score(test_y, BELLS[1].logpdf(test_x) - BELLS[0].logpdf(test_x)):.3f}")
    if arguments.plot:
        plot(arguments)


def plot(arguments):
    figure = Figure(figsize=(10, 7.2), layout="constrained")
    grid = figure.subplots(3, len(RATIOS), sharex=True, sharey=True, subplot_kw={"xlim": (-3, 4), "ylim": (-3, 4)})
    for column, ratio in zip(grid.T, RATIOS, strict=True):
        x, y = draw([ABUNDANT_ROWS, ABUNDANT_ROWS // ratio], 0)
        for axes, (name, method) in zip(
            column, {"SMOTE": "smote", "jitter": JITTER, "GAN": "gan"}.items(), strict=True
        ):
            made = new_rows(arguments.program, x, y, method, 0)[0]
            axes.scatter(*x[y == 0].T, s=5, color="#c3c9d4", label="abundant")
            axes.scatter(*made.T, s=5, color="#d55e00", label="new")
            axes.scatter(*x[y == 1].T, s=9, color="#0b63b6", label="rare")
            axes.set_title(f"1:{ratio}, {name}: {len(made)} new", fontsize=10)
    grid[0, 0].legend(loc="lower left", fontsize=8, markerscale=2)
    figure.savefig(arguments.plot, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", default="target/release/rarebag")
    parser.add_argument("--repeats", type=int, default=10)
    commands = parser.add_subparsers(required=True)
    on_sets, on_gaussians = commands.add_parser("sets"), commands.add_parser("gaussians")
    on_sets.add_argument("data", type=Path)
    on_sets.set_defaults(run=sets)
    on_gaussians.add_argument("--plot", type=Path)
    on_gaussians.set_defaults(run=gaussians)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
