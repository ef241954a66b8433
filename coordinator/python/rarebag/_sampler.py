"""What all samplers share."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin

from . import _native
from ._inputs import ColumnLike, Labels, TableLike, as_column, as_matrix, library, read_table, take
from ._outputs import resampled
from ._settings import Seed, jobs, seed

Strategy: TypeAlias = str | float | Mapping[Any, int] | Sequence[Any] | Callable[[Any], Mapping[Any, int]]

_NAMED_STRATEGIES = ("auto", "all", "minority", "majority", "not minority", "not majority")


def option(default: Any, name: str) -> Any:
    """A parameter that the Rust sampler calls `name`. "auto" and None leave it to the sampler."""
    return field(default=default, metadata={"option": name})


@dataclass(kw_only=True, repr=False, eq=False)
class Sampler(OneToOneFeatureMixin, BaseEstimator):
    """Every sampler takes these parameters.

    Parameters
    ----------
    sampling_strategy : str, float, dict, list or callable
        As in imbalanced-learn: which classes to resample, the ratio of rare to abundant rows, each class's number of
        rows, a list of classes to clean, or a function from y to such numbers. For a sampler that adds rows, "entropy"
        lets the classes' separability set their sizes, and `balance_` then holds the diagnostics.
    random_state : int, RandomState or None
        Equal seeds give equal rows, on any number of threads.
    scale : bool
        Measure distances in standard deviations, as `rarebag resample` does, and not in the columns' own units.
    n_jobs : int
        Threads; -1 is every core. The default is OMP_NUM_THREADS, which joblib sets in its workers, or every core.
    """

    _name: ClassVar[str]
    _keeps_index: ClassVar[bool] = False

    sampling_strategy: Strategy = field(default="auto", kw_only=False)
    random_state: Seed = None
    scale: bool = False
    n_jobs: int | None = None

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Check the table and the parameters. A sampler learns nothing that outlasts `fit_resample`."""
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: TableLike, y: ColumnLike) -> tuple[Any, Any]:
        """Resample, and return the kinds of table and column that were given.

        Rows of the input come first, exactly as they were, and new rows after them. Text, categorical and boolean
        columns get only real levels, integers stay whole, and missing cells stay missing. If no row is new,
        `sample_indices_` holds each row's position in the input.
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        source = as_matrix(X) if library(X) == "numpy" else X
        is_frame = library(y) != "numpy" and getattr(y, "shape", ())[1:] == (1,)
        column = as_column(np.asarray(y)[:, 0] if is_frame else y)
        (table, is_named), labels = read_table(source), Labels(column)
        if len(column) != table.rows:
            raise ValueError(f"inconsistent numbers of samples: y has {len(column)} rows, and X has {table.rows}")
        names, codes = table.names, labels.codes()
        text, steps = self._text(names), self._steps(self._strategy(column, labels.values))
        if not self._reads_cells():
            table, text = _native.Table.dense(np.zeros(len(codes), np.float32), "f", len(codes), 1, True), [False]
        chain = json.dumps(steps, default=_plain)
        run = _native.resample(table, text, codes, chain, seed(self.random_state), jobs(self.n_jobs))
        picked, copies, made, balance = run
        rows: NDArray[np.int64] = np.asarray(picked)

        for name in ("feature_names_in_", "sample_indices_", "balance_"):
            self.__dict__.pop(name, None)
        self.n_features_in_ = len(names)
        if is_named:
            self.feature_names_in_ = np.array(names, dtype=object)
        if made is None:
            self.sample_indices_ = rows
        if figures := json.loads(balance):
            self.balance_ = {"classes": labels.values.tolist(), **figures}
        results = resampled(source, rows, copies, made), take(y if is_frame else column, rows)
        return self._finish(X, results[0]), self._finish(y, results[1])

    def _finish(self, given: Any, result: Any) -> Any:
        if library(given) == "pandas" and hasattr(result, "index") and not self._keeps_index:
            result.index = range(len(result))
        return result.tolist() if isinstance(given, list) else result

    def _text(self, names: list[str]) -> list[bool]:
        """Which columns of numbers are levels."""
        return [False] * len(names)

    def _reads_cells(self) -> bool:
        return True

    def _rust_name(self) -> str:
        return self._name

    def _options(self) -> dict[str, Any]:
        options = {}
        for parameter in fields(self):
            name, value = parameter.metadata.get("option"), getattr(self, parameter.name)
            if name and value is not None and value != "auto":
                try:
                    _native.check_sampler(json.dumps({self._rust_name(): {name: value}}, default=_plain))
                except ValueError as error:
                    raise ValueError(f"`{parameter.name}`: {error}") from None
                options[name] = value
        return options

    def _steps(self, strategy: Callable[["Sampler"], Any]) -> list[dict[str, Any]]:
        """The Rust chain, given a way to write any sampler's strategy."""
        sampler = {self._rust_name(): self._options()}
        return [{"sampler": sampler, "strategy": strategy(self), "unscaled": not self.scale, "may_empty": True}]

    @staticmethod
    def _strategy(y: ColumnLike, classes: NDArray[Any]) -> Callable[["Sampler"], Any]:
        codes = {label: code for code, label in enumerate(classes.tolist())}

        def code(label: Any) -> int:
            if label not in codes:
                raise ValueError(f"`sampling_strategy` names the class {label!r}, which y does not hold")
            return codes[label]

        def write(sampler: Sampler) -> Any:
            strategy = sampler.sampling_strategy
            strategy = strategy(y) if callable(strategy) else strategy
            if isinstance(strategy, Mapping):
                return {"counts": [(code(label), count) for label, count in strategy.items()]}
            if isinstance(strategy, list | tuple):
                return {"classes": [code(label) for label in strategy]}
            if isinstance(strategy, Real) and 0 < float(strategy) <= 1:
                return {"ratio": float(strategy)}
            if isinstance(strategy, str) and strategy in _NAMED_STRATEGIES:
                return strategy.replace(" ", "-")
            if isinstance(strategy, str) and strategy == "entropy":
                return {"entropy": None}
            forms = f"a ratio above 0 and up to 1, a dict, a list, a function, 'entropy', or one of {_NAMED_STRATEGIES}"
            raise ValueError(f"`sampling_strategy` is {strategy!r}, and must be {forms}")

        return write

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.requires_fit, tags.target_tags.required = "sampler", False, True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise ValueError(f"give a number or a name, not a {type(value).__name__}")
