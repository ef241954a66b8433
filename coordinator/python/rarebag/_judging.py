"""Measures a model, or cross-validates methods."""

from collections.abc import Sequence
from typing import Any

from . import _native
from ._estimators import RareBag, RareBagClassifier
from ._inputs import ColumnLike, TableLike, add_column
from ._results import Comparison, Evaluation, warn
from ._settings import Request, jobs


def evaluate(
    model: RareBag,
    X: TableLike,
    y: ColumnLike,
    *,
    sample_weight: ColumnLike | None = None,
    groups: ColumnLike | None = None,
) -> Evaluation:
    """Measure a fitted model on labelled rows, with 95% intervals, as `rarebag evaluate` does.

    Rows that share a value of `groups` count as one draw in the intervals.
    """
    if not isinstance(model, RareBag):
        raise TypeError(f"evaluate takes a RareBagClassifier or RareBagRegressor, not a {type(model).__name__}")
    table = model._read(X, only_needed=False)
    label = add_column(table, y, model._fitted.label, "y")
    weight, group = (
        None if values is None else add_column(table, values, role, role)
        for role, values in (("sample_weight", sample_weight), ("groups", groups))
    )
    summary, warnings = model._fitted.evaluate(table, (label, weight, group), jobs(model.n_jobs))
    warn(warnings)
    return Evaluation(summary)


def compare(
    X: TableLike,
    y: ColumnLike,
    methods: str | Sequence[str] = (),
    *,
    folds: int = 5,
    rank_by: str | None = None,
    objective: str | None = None,
    sample_weight: ColumnLike | None = None,
    groups: ColumnLike | None = None,
    **parameters: Any,
) -> Comparison:
    """Cross-validate methods on the same folds, and say which beat a plain model, as `rarebag compare` does.

    Parameters
    ----------
    methods : list of str, or "all"
        Methods and samplers, as `method` takes them. By default, the usual ones.
    folds : int
        From 2 to 10.
    rank_by : str
        A metric's key. By default "average_precision", or "rmse" in regression.
    objective : {"classify", "regress"}
        By default a numeric `y` with fractions or over 20 values is regressed.
    **parameters
        Those of `RareBagClassifier`. Each method takes the ones that apply to it.
    """
    settings = RareBagClassifier(**parameters)
    request = Request.of(settings, objective, X, y, sample_weight, groups)
    choices = (methods.split(",") if isinstance(methods, str) else list(methods), folds, rank_by)
    use_all = not request.is_named
    summary, warnings = _native.compare(request.table, request.words, use_all, choices, jobs(settings.n_jobs))
    warn(warnings)
    return Comparison(summary)
