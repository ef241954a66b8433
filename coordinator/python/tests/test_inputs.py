"""One table gives one result, whatever holds it."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from rarebag import DataWarning, RareBagClassifier


def stored_zeros(X):
    matrix = sparse.csr_array(X + 1)
    matrix.data -= 1
    return matrix


def uneven_chunks(frame):
    """Columns that are cut in different places, and start within their buffers."""
    table = pa.table(pd.concat([frame[:3], frame], ignore_index=True)).slice(3)
    cut = [pa.chunked_array([*c[: 7 * at].chunks, *c[7 * at :].chunks], c.type) for at, c in enumerate(table.columns)]
    return pa.table(cut, names=table.column_names)


MATRICES = {
    "by column": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "list": np.ndarray.tolist,
    "masked": np.ma.masked_invalid,
    **{name: lambda X, name=name: X.astype(name) for name in ("f2", "f4", ">f8", "u1", "i2", "i8", "O")},
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "stored zeros": stored_zeros,
    "unnamed frame": pd.DataFrame,
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "decimals": lambda X: pa.table({f"x{at}": [Decimal(cell) for cell in column] for at, column in enumerate(X.T)}),
}
FRAMES = {
    "objects": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda X: X.astype({"channel": pd.CategoricalDtype(["web", "unused", "shop", "phone"])}),
    "zoned": lambda X: X.assign(day=X["day"].dt.tz_localize("UTC")),
    "polars": pl.from_pandas,
    "polars categorical": lambda X: pl.from_pandas(X).cast({"channel": pl.Categorical, "day": pl.Date}),
    "pyarrow": pa.table,
    "record batch": pa.record_batch,
    "uneven chunks": uneven_chunks,
}


def fit(X, y):
    return RareBagClassifier(effort="quick").fit(X, y)


@pytest.fixture(scope="module")
def plain(numbers):
    return fit(*numbers)


@pytest.mark.parametrize("kind", MATRICES)
def test_matrices(plain, numbers, kind):
    X, y = numbers
    held = MATRICES[kind](X)
    np.testing.assert_array_equal(plain.predict_proba(held), plain.predict_proba(X))
    np.testing.assert_array_equal(fit(held, y).predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize("kind", FRAMES)
def test_frames(model, payments, kind):
    X, y = payments
    held = FRAMES[kind](X)
    np.testing.assert_array_equal(model.predict_proba(held), model.predict_proba(X))
    np.testing.assert_array_equal(fit(held, y).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("hold", [list, np.array, pl.Series, pa.array, lambda y: pa.chunked_array([y[:9], y[9:]])])
def test_labels(model, payments, hold):
    X, y = payments
    np.testing.assert_array_equal(fit(X, hold(y.tolist())).predict(X), model.predict(X))


def test_long_and_missing_text_reads_alike_in_every_library(payments):
    X, y = payments
    X = X.assign(channel=(X["channel"] + " of the main branch").mask(X.index % 7 == 0))
    fitted = fit(X, y)
    for held in pl.from_pandas(X)[11:], pa.table(X)[11:], X.astype(object)[11:], X.astype({"channel": "category"})[11:]:
        np.testing.assert_array_equal(fitted.predict_proba(held), fitted.predict_proba(X)[11:])


def test_a_lone_missing_cell_needs_no_type(model, payments):
    row = payments[0][:1].assign(amount=np.nan)
    untyped = pl.from_pandas(row).with_columns(amount=None)
    np.testing.assert_array_equal(model.predict_proba(untyped), model.predict_proba(row))


def test_a_row_scores_alike_alone_and_among_many(plain, numbers):
    X, _ = numbers
    expected = plain.predict_proba(X)
    np.testing.assert_array_equal(plain.predict_proba(X[7:8]), expected[7:8])
    assert plain.predict_proba(X[:0]).shape == (0, 2)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_a_matrix_of_several_runs_is_scored_in_order(numbers, hold):
    X, y = np.tile(numbers[0], 30), numbers[1]
    fitted = RareBagClassifier(method="plain", learner="tree").fit(X, y)
    np.testing.assert_array_equal(fitted.predict(hold(np.tile(X, (90, 1)))), np.tile(fitted.predict(X), 90))


def test_columns_go_by_name(model, payments):
    X, _ = payments
    np.testing.assert_array_equal(model.predict_proba(X.iloc[:, ::-1].assign(extra=1)), model.predict_proba(X))
    np.testing.assert_array_equal(model.predict_proba(X.to_numpy()), model.predict_proba(X))
    with pytest.raises(ValueError, match='no column "amount"'):
        model.predict(X.drop(columns="amount"))
    with pytest.raises(ValueError, match="two columns have this name"):
        model.predict(pd.concat([X, X["amount"]], axis=1))


def test_unseen_levels_are_counted(model, payments):
    with pytest.warns(DataWarning, match='"channel" has 3 cells with a level unseen'):
        assert np.isfinite(model.predict_proba(payments[0][:3].assign(channel="post"))).all()


def test_a_column_of_lists_is_left_out(model, payments):
    X, y = payments
    with pytest.warns(DataWarning, match='"tags" .lists'):
        fitted = fit(pl.from_pandas(X).with_columns(tags=pl.lit([1, 2])), y)
    np.testing.assert_array_equal(fitted.predict_proba(X), model.predict_proba(X))


def test_a_sparse_matrix_too_large_to_unpack_is_refused():
    with pytest.raises(ValueError, match="past the limit"):
        fit(sparse.eye(50_000), np.arange(50_000) % 2)
