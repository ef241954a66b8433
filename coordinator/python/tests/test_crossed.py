"""Every method that the product lists, from Python: it works, or is refused with the reason."""

import pickle

import numpy as np
import onnxruntime
import pytest

from rarebag import RareBagClassifier, RareBagRegressor, _native

every_method = pytest.mark.parametrize("method", [{"gan": "gan/steps=10"}.get(m, m) for m in _native.method_names()])


@pytest.fixture(scope="module")
def table(payments):
    X, y = payments
    return X[["amount", "noise", "channel", "day"]][:300], y[:300]


@every_method
def test_classes_with_weights_groups_and_time(table, method):
    X, y = table
    rows = np.arange(len(y))
    model = RareBagClassifier(method=method, effort="quick", time="day")
    model.fit(X.assign(day=X["day"].sort_values().to_numpy()), y, sample_weight=1 + rows % 3, groups=rows // 2)
    probabilities = pickle.loads(pickle.dumps(model)).predict_proba(X)[:, 1]
    np.testing.assert_allclose(1 / (1 + np.exp(-model.contributions(X).sum(axis=1))), probabilities, atol=1e-5)
    if method == "one-class":
        with pytest.raises(ValueError, match="kernel"):
            model.to_onnx()
        return
    feed = {name: X[[name]].to_numpy(object if name == "channel" else np.float32) for name in X.columns[:3]}
    (exported,) = onnxruntime.InferenceSession(model.to_onnx()).run(["probability"], feed)
    np.testing.assert_allclose(exported[:, 0], probabilities, atol=1e-6)


@every_method
def test_numbers(table, method):
    X, y = table[0][["amount", "channel"]], table[0]["amount"].rename("twice") * 2
    model = RareBagRegressor(method=method, effort="quick")
    if method in ("focused", "ratio-bagging", "plain"):
        with pytest.warns(match="gives the label away"):
            assert model.fit(X, y).score(X, y) > 0.8
    else:
        with pytest.raises(ValueError, match="needs classes"):
            model.fit(X, y)


@every_method
def test_bags(table, method):
    X = table[0].drop(columns="day").assign(card=np.arange(300) // 3)
    y = table[1].groupby(X["card"]).transform("max")
    model = RareBagClassifier(method=method, effort="quick", bag="card").fit(X, y)
    assert model.predict_proba(X).shape == (100, 2)
    with pytest.raises(ValueError, match="bags"):
        model.explain(X)
