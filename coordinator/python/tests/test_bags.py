"""Labels on bags of rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, cross_val_score

from rarebag import RareBagClassifier, compare, evaluate, load


@pytest.fixture(scope="module")
def accounts():
    """Ninety accounts of four rows, spread over the table. Every third is positive, through its second row."""
    rows = np.arange(360)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(360, 3)), columns=["a", "b", "c"])
    X.loc[(rows // 90 == 1) & (rows % 3 == 0), ["a", "b"]] += 5
    return X.assign(account=rows % 90, site=rows % 2), pd.Series((rows % 3 == 0).astype(int), name="label")


def test_predictions_are_by_bag_and_equal_the_commands(accounts, command, tmp_path):
    X, y = accounts
    options = {"bag": "account", "tasks": "site", "sharing": "0.5:0.0", "similarity_weights": True}
    model = RareBagClassifier(**options).fit(X, y)
    assert model.predict(X).tolist() == y[:90].tolist()
    assert model.suspects(X)[::3].tolist() == list(range(90, 180, 3))
    assert evaluate(model, X, y)["rows"] == 90

    model.save(tmp_path / "model.rbag")
    X.to_parquet(tmp_path / "rows.parquet")
    command("predict", "model.rbag", "rows.parquet", "--out", "bags.parquet")
    assert pd.read_parquet(tmp_path / "bags.parquet")["probability"].tolist() == model.predict_proba(X)[:, 1].tolist()
    assert options.items() <= load(tmp_path / "model.rbag").get_params().items()


def test_a_matrix_names_its_bags_by_position_and_is_validated_by_bag(accounts):
    X, y = accounts[0].to_numpy(), accounts[1].to_numpy()
    model = RareBagClassifier(bag=3, method="mi-svm")
    assert cross_val_score(model, X, y, groups=X[:, 3], cv=GroupKFold(2)).min() > 0.9
    assert compare(X, y, ["mi-svm"], folds=2, bag=3)["data"]["bags"] == 90


def test_conflicting_labels_and_suspects_without_bags_are_refused(accounts, model, payments):
    X, y = accounts
    with pytest.raises(ValueError, match="different labels"):
        RareBagClassifier(bag="account").fit(X, y.mask(y.index == 0, 0))
    with pytest.raises(ValueError, match="without"):
        model.suspects(payments[0])
