"""The samplers, with imbalanced-learn's as the oracle."""

import inspect
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn import combine, over_sampling, under_sampling
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from rarebag import samplers
from rarebag.samplers import SMOTE, SMOTEENN, SMOTENC, EditedNearestNeighbours, RandomUnderSampler

PEERS = {name: getattr(home, name) for home in (combine, over_sampling, under_sampling) for name in home.__all__}


@pytest.fixture(scope="module")
def blobs():
    X, y = make_classification(500, 5, n_informative=4, n_redundant=0, n_classes=3, weights=[0.1, 0.7], random_state=0)
    return X, np.array(["b", "c", "a"])[y]


@pytest.mark.parametrize("name", PEERS)
def test_each_has_its_peers_defaults_and_keeps_a_frames_types(payments, name):
    X, y = payments
    sampler = clone(getattr(samplers, name)(random_state=0))
    defaults = inspect.signature(type(sampler)).parameters
    for parameter in inspect.signature(PEERS[name]).parameters.values():
        if parameter.name in defaults and parameter.default is not parameter.empty:
            assert defaults[parameter.name].default == parameter.default
    new_X, new_y = sampler.fit_resample(X, y)
    assert new_X.dtypes.equals(X.dtypes) and new_y.dtype == y.dtype and new_y.name == y.name
    assert new_X.index.equals(new_y.index)
    assert new_y.mean() > y.mean()
    assert set(new_X["channel"]) <= set(X["channel"])
    pd.testing.assert_frame_equal(new_X, sampler.set_params(n_jobs=1).fit_resample(X, y)[0])


@pytest.mark.parametrize(
    "name, parameters",
    [
        ("NearMiss", {"version": 2, "n_neighbors": 4}),
        ("TomekLinks", {"sampling_strategy": "all"}),
        ("EditedNearestNeighbours", {"n_neighbors": 5, "sampling_strategy": ["a", "c"]}),
        ("RepeatedEditedNearestNeighbours", {"max_iter": 2}),
        ("AllKNN", {"allow_minority": True}),
    ],
)
def test_the_same_rows_are_kept(blobs, name, parameters):
    X, y = blobs
    ours, theirs = getattr(samplers, name)(**parameters), PEERS[name](**parameters).fit(X, y)
    (new_X, new_y), _ = ours.fit_resample(X, y), theirs.fit_resample(X, y)
    np.testing.assert_array_equal(ours.sample_indices_, np.sort(theirs.sample_indices_))
    np.testing.assert_array_equal(new_X, X[ours.sample_indices_])
    np.testing.assert_array_equal(new_y, y[ours.sample_indices_])


@pytest.mark.parametrize(
    "name, strategy",
    [
        *[("SMOTE", named) for named in ("auto", "minority", "not minority", "not majority", "all")],
        *[("RandomUnderSampler", named) for named in ("auto", "majority", "not minority", "not majority", "all")],
        ("SMOTE", {"b": np.int64(200)}),
        ("RandomUnderSampler", lambda y: {"c": (y == "a").sum()}),
        ("SMOTE", 0.6),
        ("RandomUnderSampler", 0.6),
    ],
)
def test_strategies_give_the_same_counts(blobs, name, strategy):
    X, y = blobs
    y = y == "b" if isinstance(strategy, float) else y
    ours, theirs = (kind(sampling_strategy=strategy) for kind in (getattr(samplers, name), PEERS[name]))
    assert Counter(ours.fit_resample(X, y)[1]) == Counter(theirs.fit_resample(X, y)[1])


@pytest.mark.parametrize(
    "hold",
    [
        *[np.asfortranarray, np.float32, np.ndarray.tolist, lambda X: X.astype(object), pd.DataFrame],
        *[sparse.csr_matrix, sparse.csc_array, pl.DataFrame, lambda X: pa.table(pl.DataFrame(X))],
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    ],
)
@pytest.mark.parametrize("sampler", [SMOTE, RandomUnderSampler, SMOTEENN])
def test_the_kind_of_matrix_is_kept(numbers, hold, sampler):
    X, y = numbers
    held = hold(X)
    result = sampler(random_state=0).fit_resample(held, y)[0]
    assert type(result) is type(held) and getattr(result, "dtype", None) == getattr(held, "dtype", None)
    result = result.toarray() if sparse.issparse(result) else np.asarray(result, dtype=float)
    np.testing.assert_array_equal(result, sampler(random_state=0).fit_resample(X, y)[0])


@pytest.mark.parametrize(
    "hold",
    [
        pl.from_pandas,
        pa.table,
        pa.record_batch,
        pd.DataFrame.convert_dtypes,
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"channel": "category"}),
    ],
)
def test_a_mixed_table_gives_the_same_rows_in_every_library(payments, hold):
    X, y = payments
    held = hold(X)
    result = SMOTE(random_state=0).fit_resample(held, y)[0]
    assert type(result) is type(held)
    if isinstance(held, pd.DataFrame):
        assert result.dtypes.equals(held.dtypes)
    else:
        assert result.schema == held.schema
        result = result.to_pandas()
    pd.testing.assert_frame_equal(result.astype(X.dtypes), SMOTE(random_state=0).fit_resample(X, y)[0])


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "string"])
def test_nullable_labels_act_as_plain_ones(numbers, dtype):
    X, y = numbers
    new_X, new_y = SMOTE(random_state=0).fit_resample(X, pd.Series(y).astype(dtype))
    plain_X, plain_y = SMOTE(random_state=0).fit_resample(X, y)
    np.testing.assert_array_equal(new_X, plain_X)
    pd.testing.assert_series_equal(new_y, pd.Series(plain_y).astype(dtype))


def test_old_rows_and_unchanged_cells_keep_every_digit(blobs):
    X, y = np.c_[blobs[0], np.full(500, 0.1)], blobs[1]
    result = SMOTE().fit_resample(X, y)[0]
    np.testing.assert_array_equal(result[:500], X)
    assert (result[:, -1] == 0.1).all()


def test_marked_numbers_stay_levels(numbers):
    X, y = numbers
    for marks in [1, 3], [False, True, False, True]:
        for hold in np.asarray, sparse.csr_array:
            result = sparse.csr_array(SMOTENC(marks, random_state=0).fit_resample(hold(X), y)[0]).toarray()
            assert [set(column) <= set(X.flat) for column in result.T] == [False, True, False, True]


def test_a_chains_parts_can_be_replaced(blobs):
    X, y = blobs
    chain = SMOTEENN(smote=SMOTE({"b": 99}), enn=EditedNearestNeighbours(["c"]))
    before, after = Counter(y), Counter(chain.fit_resample(X, y)[1])
    assert (after["a"], after["b"]) == (before["a"], 99) and after["c"] < before["c"]


def test_inside_imbalanced_learns_pipeline(numbers):
    X, y = numbers
    pipeline = make_pipeline(SMOTE(random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"smote__sampling_strategy": [0.3, 1.0]}, scoring="recall", cv=3).fit(X, y)
    assert search.best_params_ == {"smote__sampling_strategy": 1.0}
    assert len(search.predict(X)) == len(X)


@pytest.mark.parametrize(
    "sampler, message",
    [
        (SMOTE(k_neighbors=0), "`k_neighbors`.*0 is not from 1"),
        (SMOTE(2.0), "`sampling_strategy` is 2.0"),
        (SMOTE({5: 9}), "names the class 5"),
        (RandomUnderSampler({0: 9999}), "cannot cut"),
        (EditedNearestNeighbours(0.5), "takes no ratio"),
    ],
)
def test_bad_parameters_are_named(numbers, sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit_resample(*numbers)


def test_a_blank_label_is_refused(numbers):
    X, y = numbers
    with pytest.raises(ValueError, match="missing at position 3"):
        SMOTE().fit_resample(X, np.where(np.arange(len(y)) == 3, np.nan, y))
