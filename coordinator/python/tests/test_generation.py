"""The GAN sampler, and Fisher features beside SciPy's dense solver."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.linalg import eigh
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.datasets import load_wine

from rarebag import RareBagClassifier, load
from rarebag.samplers import GAN, SMOTE


def test_fisher_features_match_scipy_and_are_stored(tmp_path):
    X, y = load_wine(return_X_y=True)
    model = RareBagClassifier(method="plain", learner="logistic", features="fisher").fit(X, y)
    model.save(path := tmp_path / "model.rbag")
    np.testing.assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="Fisher"):
        model.explain(X)

    distances = pdist((X - X.mean(0)) / X.std(0), "sqeuclidean")
    kernel = np.exp(-squareform(distances) / np.median(distances))
    means = np.array([kernel[y == label].mean(0) for label in y])
    between, within = np.cov(means.T, bias=True), np.cov((kernel - means).T, bias=True)
    axes = eigh(between, within + 0.1 * within.diagonal().mean() * np.eye(len(y)))[1][:, :-3:-1]
    header = json.JSONDecoder().raw_decode(path.read_bytes()[16:].decode(errors="replace"))[0]
    for machine, expected in zip(header["fisher"], ((kernel - kernel.mean(0)) @ axes).T, strict=True):
        found = kernel @ machine["function"]["rbf"]["coefficients"] + machine["bias"]
        np.testing.assert_allclose(found * np.sign(found @ expected), expected, atol=2e-3)


def test_the_gan_keeps_types_and_makes_its_own_gaps():
    draws = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "amount": draws.lognormal(size=400),
            "items": pd.Series(draws.integers(50, size=400), dtype="Int16").mask(draws.random(400) < 0.4),
            "channel": pd.Series(draws.choice(["web", "shop"], 400), dtype="category").mask(draws.random(400) < 0.4),
        }
    )
    y, sampler = np.where(np.arange(400) < 100, "rare", "usual"), clone(GAN(steps=200, random_state=0))
    new_X, new_y = sampler.fit_resample(X, y)
    assert new_X.dtypes.equals(X.dtypes) and new_X[:400].equals(X) and set(new_y[400:]) == {"rare"}
    assert sampler.balance_["classes"] == ["rare", "usual"] and sampler.balance_["quotas"] == [len(new_y) - 400, 0]
    np.testing.assert_allclose(new_X[400:].isna().mean(), X[:100].isna().mean(), atol=0.15)
    codes = X.assign(channel=X["channel"].cat.codes.replace(-1, np.nan)).to_numpy(float, na_value=np.nan)
    as_matrix = clone(sampler).set_params(categorical_features=[2]).fit_resample(codes, y)[0]
    np.testing.assert_array_equal(
        np.isnan(as_matrix[:, 1]),
        clone(sampler)
        .set_params(categorical_features=[2])
        .fit_resample(pl.DataFrame(codes, nan_to_null=True).cast({"column_1": pl.Int16}), y)[0]["column_1"]
        .is_null(),
    )


def test_sizes_follow_entropy_unless_they_are_given(numbers):
    X, y = numbers
    assert len(GAN(steps=1, random_state=0).fit_resample(X, y)[1]) == len(
        SMOTE("entropy", random_state=0, scale=True).fit_resample(X, y)[1]
    )
    assert GAN(1.0, steps=1).fit_resample(X, y)[1].mean() == 0.5
    assert len(GAN(steps=1, target=1, times=2).fit_resample(X, y)[1]) == 2 * len(y)
    with pytest.raises(ValueError, match="`target`"):
        GAN(0.5, target=0.1).fit_resample(X, y)
