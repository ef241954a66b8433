"""Hands tables and columns to Rust, without a copy where their layout allows.

pandas, polars and pyarrow are optional: one is imported only once the caller has passed something of its own.
"""

import sys
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from ._native import Table, levels

TableLike: TypeAlias = Any
"""A NumPy array, a pandas or polars DataFrame, a pyarrow Table, a SciPy sparse matrix, or a list of rows."""
ColumnLike: TypeAlias = Any
"""A NumPy array, a pandas or polars Series, a pyarrow array, or a list."""
Library: TypeAlias = Literal["pandas", "polars", "pyarrow", "sparse", "numpy"]

# Arrow's format strings, by NumPy's kind and size.
_FORMATS = {"b1": "b", "f4": "f", "f8": "g"} | {
    f"{kind}{size}": code
    for kind, codes in (("i", "csil"), ("u", "CSIL"))
    for size, code in zip("1248", codes, strict=True)
}
# Below this, a frame is quicker to copy whole than to walk column by column.
_FEW_CELLS = 1 << 15
_MISSING = 2**32 - 1


def library(data: Any) -> Library:
    """Whose table or column this is. Whatever else NumPy can read counts as NumPy's."""
    if not isinstance(data, np.ndarray):
        for kind in type(data).__mro__:
            home = kind.__module__.partition(".")[0]
            if home in ("pandas", "polars", "pyarrow"):
                return home  # type: ignore[return-value]
        if sparse.issparse(data):
            return "sparse"
    return "numpy"


def default_names(width: int) -> list[str]:
    return [f"x{index}" for index in range(width)]


def read_table(X: TableLike, needs: list[str] | None = None) -> tuple[Table, bool]:
    """The table, and whether it names its columns. If it has all that `needs` names, others may be left out."""
    home, names = library(X), None
    if hasattr(X, "collect") and not hasattr(X, "shape"):
        raise TypeError("X is a lazy table; pass X.collect()")
    if home == "sparse":
        table = _read_sparse(X)
    elif home == "pandas" and getattr(X, "ndim", 0) == 2:
        names = X.columns.tolist()
        if all(isinstance(name, str) for name in names):
            is_wanted = [True] * len(names) if needs is None else _wanted(names, set(needs))
            names = [name for name, keep in zip(names, is_wanted, strict=True) if keep]
            table = _read_pandas(X, is_wanted)
        else:
            table = _read_pandas(X, [True] * len(names))
            names = [str(name) for name in names] if any(isinstance(name, str) for name in names) else None
    elif hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", "..")) == 2 and not _is_arrow_column(X):
        table = Table()
        names = table.add_stream(X)
    else:
        table = _read_matrix(X)
    if table.width == 0:
        raise ValueError(f"X has 0 feature(s) (shape=({len(X)}, 0)) while a minimum of 1 is required.")
    table.names = names or default_names(table.width)
    return table, names is not None


def _wanted(names: list[str], needs: set[str]) -> list[bool]:
    has_all = needs.issubset(names)
    return [not has_all or name in needs for name in names]


def _is_arrow_column(data: Any) -> bool:
    return library(data) == "pyarrow" and hasattr(data, "type")


def _read_sparse(X: Any) -> Table:
    if X.ndim != 2 or X.dtype.kind == "c":
        raise ValueError("a sparse X must be two-dimensional and real")
    rows = X.tocsr()
    starts, columns = (np.require(part, np.int64, ["C", "A"]) for part in (rows.indptr, rows.indices))
    return Table.sparse(starts, columns, np.require(rows.data, np.float32, ["C", "A"]), rows.shape[1])


def _read_pandas(frame: Any, is_wanted: list[bool]) -> Table:
    if frame.size and all(is_wanted) and (frame.size < _FEW_CELLS or _lies_by_row(frame)):
        kinds = set(frame.dtypes.tolist())
        if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "fiu":
            return _read_matrix(frame.to_numpy())
    table = Table()
    for (_, column), keep in zip(frame.items(), is_wanted, strict=True):
        if keep:
            _add_pandas(table, column)
    return table


def _lies_by_row(frame: Any) -> bool:
    first = frame.iloc[:, 0]
    return isinstance(first.dtype, np.dtype) and not first.values.flags.contiguous


def as_matrix(X: Any) -> NDArray[Any]:
    """A two-dimensional array, or scikit-learn's error."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    matrix = np.asarray(X)
    if matrix.dtype.kind in "US" and not isinstance(X, np.ndarray):
        matrix = np.asarray(X, dtype=object)
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    return matrix


def _read_matrix(X: Any) -> Table:
    matrix = as_matrix(X)
    if matrix.dtype.kind not in "fiu" or matrix.size == 0:
        table = Table()
        for column in matrix.T:
            _add_numpy(table, column)
        return table
    by_row = not matrix.flags.f_contiguous
    cells, format = _plain(matrix if by_row else matrix.T)
    return Table.dense(cells, format, matrix.shape[0], matrix.shape[1], by_row)


def _plain(values: NDArray[Any]) -> tuple[NDArray[Any], str]:
    """Numbers as Arrow lays them out, and their format."""
    code = f"{values.dtype.kind}{values.dtype.itemsize}"
    code = code if code in _FORMATS else "f8"
    is_plain = values.flags.c_contiguous and values.flags.aligned and values.dtype == code
    return values if is_plain else np.array(values, code, order="C"), _FORMATS[code]


def _add_numpy(table: Table, values: NDArray[Any]) -> None:
    kind = values.dtype.kind
    if kind in "fiub":
        table.add_cells(*_plain(values))
    elif kind in "Mm":
        unit = np.datetime_data(values.dtype)[0]
        unit = unit if unit in ("ms", "us", "ns") else "s"
        ticks = np.ascontiguousarray(values, f"{kind}8[{unit}]").view(np.int64)
        table.add_cells(ticks, f"ts{unit[0]}:" if kind == "M" else f"tD{unit[0]}", np.isnat(values))
    elif kind == "c":
        raise ValueError("Complex data not supported")
    else:
        pandas = sys.modules.get("pandas")
        table.add_objects(
            (values.astype(str) if kind == "S" else values).tolist(), (pandas.NA, pandas.NaT) if pandas else ()
        )


def _add_pandas(table: Table, column: Any) -> None:
    if isinstance(column.dtype, np.dtype):
        return _add_numpy(table, np.asarray(getattr(column, "values", column)))
    import pandas as pd

    values = getattr(column, "array", column)
    if isinstance(values, pd.Categorical):
        categories, codes = Table(), np.ascontiguousarray(values.codes)
        _add_pandas(categories, values.categories)
        table.add_cells(*_plain(codes), codes < 0, categories)
    elif isinstance(values, pd.arrays.ArrowExtensionArray):
        table.add_stream(values.__arrow_array__())
    elif isinstance(values, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        table.add_cells(*_plain(values.to_numpy(values.dtype.numpy_dtype, na_value=0)), values.isna())
    elif isinstance(values.dtype, pd.DatetimeTZDtype):
        _add_numpy(table, np.asarray(values.tz_convert(None)))
    else:
        _add_numpy(table, np.asarray(values))


def as_column(values: ColumnLike) -> ColumnLike:
    """One dimension, in the caller's own library."""
    home = library(values)
    if home == "pyarrow" and _is_arrow_column(values) or home in ("pandas", "polars") and len(values.shape) == 1:
        return values
    if home == "sparse":
        raise ValueError("y is sparse; pass one dense column")
    is_vector = isinstance(values, np.ndarray) and values.ndim == 1
    return values if is_vector else column_or_1d(np.asarray(values), warn=True)


def _add(table: Table, column: ColumnLike) -> None:
    match library(column):
        case "pandas":
            _add_pandas(table, column)
        case "polars":
            table.add_stream(column)
        case "pyarrow":
            import pyarrow as pa

            table.add_stream(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))
        case _:
            _add_numpy(table, np.ma.filled(column.astype(object), np.nan) if np.ma.isMaskedArray(column) else column)


def add_column(table: Table, values: ColumnLike, name: str, role: str) -> str:
    """Adds a column under a name that the table does not use yet, and returns that name."""
    column, names = as_column(values), table.names
    if len(column) != table.rows:
        raise ValueError(f"inconsistent numbers of samples: {role} has {len(column)} rows, and X has {table.rows}")
    while name in names:
        name += "_"
    _add(table, column)
    table.names = [*names, name]
    return name


def take(data: Any, rows: NDArray[np.int64]) -> Any:
    """These rows of a table or column, as the same kind of thing."""
    match library(data):
        case "polars":
            return data[rows]
        case "sparse":
            return data.tocsr()[rows]
        case "numpy":
            return data.take(rows, axis=0)
        case _:
            return data.take(rows)


class Labels:
    """The distinct values of a column of classes, sorted as `numpy.unique` sorts them."""

    def __init__(self, column: ColumnLike) -> None:
        table = Table()
        _add(table, column)
        codes, firsts, words = levels(table)
        values = np.asarray(take(column, np.asarray(firsts)))
        if values.dtype.kind == "f" and not (np.isfinite(values).all() and (values == np.floor(values)).all()):
            raise ValueError("Unknown label type: continuous. y must hold classes; RareBagRegressor predicts numbers")
        try:
            order = np.argsort(values, kind="stable")
        except TypeError:
            raise ValueError("Unknown label type: y mixes text and numbers; give all labels one type") from None
        self.values: NDArray[Any] = values[order]
        self.words = [words[index] for index in order]
        self._codes, self._ranks = np.asarray(codes), np.argsort(order).astype(np.uint16)

    def codes(self) -> NDArray[np.uint16]:
        """Each row's index into `values`."""
        if len(self.values) > np.iinfo(np.uint16).max:
            raise ValueError(f"y has {len(self.values)} classes, and the limit is 65535; is it the label?")
        if self._codes.max(initial=0) == _MISSING:
            raise ValueError(f"y is missing at position {self._codes.argmax()}; drop the rows that have no label")
        return self._ranks.take(self._codes)
