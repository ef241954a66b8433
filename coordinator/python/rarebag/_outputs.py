"""Builds results in the caller's own kind of table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._inputs import Library, library, take

Recipe = tuple[NDArray[np.int64] | None, NDArray[np.int64] | None, NDArray[Any] | None]
"""The rows to take from a column, unless the values are all of it; where to put values; and the values."""


def frame_like(home: Library, columns: dict[str, NDArray[Any]], index: Any) -> Any:
    """A table of polars or pyarrow, or else of pandas."""
    if home == "polars":
        import polars as pl

        return pl.DataFrame(
            {name: cells.tolist() if cells.dtype == object else cells for name, cells in columns.items()}
        )
    if home == "pyarrow":
        import pyarrow as pa

        return pa.table(columns)
    import pandas as pd

    return pd.DataFrame(columns, index=index)


def resampled(X: Any, rows: NDArray[np.int64], copies: int, made: Any) -> Any:
    """The table that a sampler's result describes, with the columns and types of `X`."""
    home = library(X)
    if made is None:
        result = take(X, rows)
        return result.asformat(X.format) if home == "sparse" else result
    if not isinstance(made, list):
        return _from_matrix(X, rows[:copies], np.asarray(made).reshape(-1, X.shape[1]))
    recipes: list[Any] = [[None if part is None else np.asarray(part) for part in recipe] for recipe in made]
    if home == "pandas":
        import pandas as pd

        columns = {
            at: recipe[2] if recipe[0] is None and dtype == recipe[2].dtype else _pandas_column(X.iloc[:, at], recipe)
            for at, (dtype, recipe) in enumerate(zip(X.dtypes.tolist(), recipes, strict=True))
        }
        frame = pd.DataFrame(columns, copy=False)
        frame.columns = X.columns
        return frame
    if home == "polars":
        return type(X)([_polars_column(*pair) for pair in zip(X.get_columns(), recipes, strict=True)])
    if home == "pyarrow":
        return type(X).from_arrays(
            [_arrow_column(*pair) for pair in zip(X.columns, recipes, strict=True)], schema=X.schema
        )
    return np.array([_numpy_column(*pair) for pair in zip(X.T, recipes, strict=True)], dtype=X.dtype).T


def _from_matrix(X: Any, copied: NDArray[np.int64], matrix: NDArray[Any]) -> Any:
    match library(X):
        case "sparse":
            old = take(X, copied)
            new = type(old)(_as(matrix, X.dtype))
            return sparse.vstack([old, new], format="csr").asformat(X.format)
        case "pandas":
            import pandas as pd

            return pd.DataFrame(_as(matrix, X.dtypes.iloc[0]), columns=X.columns, copy=False)
        case _:
            return _as(matrix, X.dtype)


def _as(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    return (values if dtype.kind in "fO" else values.round()).astype(dtype, copy=False)


def _numpy_column(column: NDArray[Any], recipe: Recipe) -> NDArray[Any]:
    rows, places, values = recipe
    if rows is None:
        return np.asarray(values, dtype=column.dtype)
    result = column.take(rows)
    if places is not None:
        result[places] = values
    return result


def _pandas_column(column: Any, recipe: Recipe) -> Any:
    import pandas as pd

    rows, places, values = recipe
    if isinstance(column.dtype, np.dtype):
        return pd.Series(_numpy_column(column.values, recipe), dtype=column.dtype, copy=False)
    if isinstance(column.dtype, pd.SparseDtype):
        return pd.array(_numpy_column(column.to_numpy(), recipe), dtype=column.dtype)
    if isinstance(column.dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(_arrow_column(column.array.__arrow_array__(), recipe))
    if rows is None:
        return pd.array(values, dtype=column.dtype)
    result = column.array.take(rows)
    if places is not None:
        result[places] = pd.array(values, dtype=column.dtype)
    return result


def _polars_column(column: Any, recipe: Recipe) -> Any:
    rows, places, values = recipe
    new = None if values is None else type(column)(column.name, values).cast(column.dtype, strict=False)
    if rows is None:
        return new
    return column.gather(rows) if places is None else column.gather(rows).scatter(places, new)


def _arrow_column(column: Any, recipe: Recipe) -> Any:
    import pyarrow as pa

    rows, places, values = recipe
    new = None if values is None else pa.array(values).cast(column.type, safe=False)
    if rows is None:
        return new
    if places is None:
        return column.take(rows)
    rows[places] = np.arange(len(column), len(column) + len(places))
    result = pa.chunked_array([*getattr(column, "chunks", [column]), new]).take(rows)
    return result if isinstance(column, pa.ChunkedArray) else result.combine_chunks()
