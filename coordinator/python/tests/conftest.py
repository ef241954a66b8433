import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from rarebag import RareBagClassifier

# No test may reach a broker that it did not start.
for name in [name for name in os.environ if name.startswith("RAREBAG_BROKER")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def payments():
    """A mixed table with missing cells, and a label that is 1 in about a tenth of its rows."""
    random, rows = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {
            "amount": random.normal(size=rows).round(3),
            "noise": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows).round(3)),
            "items": random.integers(0, 9, rows),
            "channel": random.choice(["shop", "web", "phone"], rows),
            "abroad": random.random(rows) < 0.3,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, rows), "D"),
        }
    )
    risk = 3 * X["amount"] + 2 * (X["channel"] == "web") + X["abroad"] + X["items"] / 4 + random.logistic(size=rows)
    return X, (risk > 6.5).astype(int).rename("fraud")


@pytest.fixture(scope="session")
def numbers():
    """A matrix of small whole numbers, a third of them zero, which every type holds exactly."""
    random = np.random.default_rng(1)
    X = random.integers(1, 60, (400, 4)) * (random.random((400, 4)) > 0.3)
    return X.astype(float), (X[:, 0] + X[:, 2] / 2 + random.normal(0, 8, 400) > 62).astype(int)


@pytest.fixture(scope="session")
def model(payments):
    return RareBagClassifier(effort="quick").fit(*payments)


@pytest.fixture
def command(tmp_path):
    """Runs the package's `rarebag` command in the test's folder."""

    def run(*words):
        line = [sys.executable, "-m", "rarebag", *words]
        return subprocess.run(line, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run
