"""The package beside the command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rarebag import RareBagClassifier, RareBagRegressor, _native, compare, evaluate, load

FIXTURES = Path(__file__).parents[3] / "tests/fixtures"


def test_every_flag_is_a_parameter():
    flags = {name.replace("-", "_") for name in _native.flag_names()} - {"label", "objective", "seed"}
    assert flags == RareBagClassifier().get_params().keys() - {"n_jobs", "random_state"}


@pytest.mark.parametrize(
    "parameters, flags",
    [
        ({}, ""),
        ({"random_state": 7, "threshold": 0.03, "time": "day"}, "--seed 7 --threshold 0.03 --time day"),
        (
            {"method": "ratio-bagging", "ratios": ["1:1", "1:3"], "members": 3, "learner": "logistic", "cost": 2},
            "--method ratio-bagging --ratios 1:1,1:3 --members 3 --learner logistic --cost 2",
        ),
    ],
)
def test_both_train_and_read_the_same_model(payments, command, tmp_path, parameters, flags):
    X, y = payments
    X.join(y).to_parquet(tmp_path / "table.parquet")
    ours = RareBagClassifier(**parameters).fit(X, y)
    ours.save(tmp_path / "ours.rbag")
    command("train", "table.parquet", "--label", "fraud", *flags.split())
    assert (tmp_path / "ours.rbag").read_bytes() == (tmp_path / "model.rbag").read_bytes()

    command("predict", "ours.rbag", "table.parquet", "--out", "scores.parquet")
    scores, theirs = pd.read_parquet(tmp_path / "scores.parquet"), load(tmp_path / "model.rbag")
    for estimator in ours, theirs:
        np.testing.assert_array_equal(estimator.predict_proba(X)[:, 1], scores["probability"])
        np.testing.assert_array_equal(estimator.predict(X), scores["prediction"])
    np.testing.assert_array_equal(theirs.fit(X, y).predict_proba(X), ours.predict_proba(X))


def test_a_loaded_model_refits_on_the_columns_that_it_was_given(payments, tmp_path):
    X, y = payments[0].assign(leak=payments[1]), payments[1]
    ours = RareBagClassifier(effort="quick", ignore="leak", categorical="items", time="day", include="day").fit(X, y)
    ours.save(tmp_path / "model.rbag")
    np.testing.assert_array_equal(load(tmp_path / "model.rbag").fit(X, y).predict_proba(X), ours.predict_proba(X))


def test_both_regress_a_csv_file_alike(payments, command, tmp_path):
    payments[0].to_csv(tmp_path / "table.csv", index=False)
    X = pd.read_csv(tmp_path / "table.csv")
    y = X.pop("amount")
    command("train", "table.csv", "--label", "amount", "--effort", "quick")
    theirs = load(tmp_path / "model.rbag")
    assert isinstance(theirs, RareBagRegressor) and theirs.feature_names_in_.tolist() == X.columns.tolist()
    np.testing.assert_array_equal(theirs.predict(X), RareBagRegressor(effort="quick").fit(X, y).predict(X))


def test_both_score_bags_alike(payments, command, tmp_path):
    X = payments[0].assign(card=np.arange(600) % 150)
    y = payments[1].groupby(X["card"]).transform("max")
    X.join(y).to_parquet(tmp_path / "table.parquet")
    command(*"train table.parquet --label fraud --bag card --method mi-svm --similarity-weights".split())
    command("predict", "model.rbag", "table.parquet", "--out", "scores.parquet")
    scores, theirs = pd.read_parquet(tmp_path / "scores.parquet"), load(tmp_path / "model.rbag")
    ours = RareBagClassifier(bag="card", method="mi-svm", similarity_weights=True).fit(X, y)
    assert ours.get_params() == theirs.get_params()
    np.testing.assert_array_equal(ours.predict_proba(X)[:, 1], scores["probability"])
    np.testing.assert_array_equal(ours.suspects(X) + 1, scores["instance"])


def test_both_judge_alike(model, payments, command, tmp_path):
    X, y = payments
    X.join(y).to_parquet(tmp_path / "table.parquet")
    model.save(tmp_path / "model.rbag")
    assert dict(evaluate(model, X, y)) == json.loads(command("evaluate", "model.rbag", "table.parquet", "--json"))
    theirs = json.loads(command(*"compare table.parquet --label fraud --methods smote --folds 2 --json".split()))
    assert compare(X, y, "smote", folds=2).methods[0]["metrics"] == theirs["methods"][0]["metrics"]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.rbag")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_model_file_of_an_earlier_release_keeps_its_scores(path):
    rows, expected = pd.read_csv(path.with_name("rows.csv")), pd.read_csv(path.with_suffix(".csv"))
    estimator = load(path)
    assert estimator.predict(rows)[: len(expected)].tolist() == pytest.approx(expected["prediction"].tolist())
    if "probability" in expected:
        rare = estimator.predict_proba(rows)[: len(expected), estimator.classes_ == estimator.rare_class_]
        np.testing.assert_allclose(rare.ravel(), expected["probability"], rtol=1e-6)


def test_the_command_starts_without_numpy():
    check = "import sys, rarebag.__main__; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
