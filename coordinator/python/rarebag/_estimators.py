"""scikit-learn's estimators."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from . import _native
from ._inputs import ColumnLike, Labels, TableLike, as_column, default_names, library, read_table, take
from ._outputs import frame_like
from ._results import Inspection, warn
from ._settings import Request, Settings, jobs

_COMMON = """
    method : str
        How chunks are made and members combined: "focused", "ratio-bagging", "plain", a sampler such as "smote", or
        any other that `rarebag train --help` lists.
    effort : {"quick", "standard", "thorough"}
        Trades time for quality.
    ratios : list of str
        Chunk ratios, rare:abundant, cycled over the members, as in ["1:1", "1:3"].
    members : int
        How many members to train.
    learner : {"boosting", "tree", "forest", "extra-trees", "logistic", "svm"}
        What fits each member.
    cost, gamma, nu : float
        C of logistic regression and the SVMs, the RBF kernel's gamma, and the share of outliers in "one-class".
    weigh_by : {"accuracy", "balanced-accuracy", "average-precision", "equal"}
        The held-out score that is normalised into the members' weights.
    combine : {"log-odds", "probability", "vote"}
        How weighted members are merged.
    weight, group, time : str or int
        The column of X that weighs rows, keeps rows on one side of every split, or orders them so that validation is
        on later rows. A column is a name, or a position from 0.
    bag, tasks : str or int
        The column whose rows share one label, and the one that names each bag's related problem. Scoring then gives
        one result for each bag, in the order in which they first appear.
    sharing, task_tree, similarity_weights
        As the command's flags of those names, for method="mi-svm".
    ignore, categorical, numeric, include : list of str or int
        Columns to leave out, to read as levels, to read as numbers, and to use although they look like ids.
    broker : str
        An AMQP URL, to train on workers. The default is RAREBAG_BROKER, or else this process's threads.
    broker_user, broker_password_file, broker_ca, worker_timeout
        As the command's flags of those names.
    n_jobs : int
        Threads; -1 is every core. The default is OMP_NUM_THREADS, which joblib sets in its workers, or every core.
    random_state : int, RandomState or None
        Equal seeds give equal models, on any number of threads or workers.
"""


class RareBag(Settings, BaseEstimator):
    """What the classifier and the regressor share."""

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def _train(self, objective: str, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[_native.Model, Request]:
        request = Request.of(self, objective, X, y, sample_weight, groups)
        if request.table.rows < 2:
            raise ValueError(f"X has {request.table.rows} sample(s), and a model needs two labelled rows or more")
        model, warnings = _native.train(request.table, request.words, not request.is_named, jobs(self.n_jobs))
        warn(warnings, stacklevel=4)
        return model, request

    def _column(self, y: ColumnLike) -> ColumnLike:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return as_column(y)

    def _adopt(self, model: _native.Model, names: list[str], is_named: bool) -> Self:
        self._model, self._names, self._needs, self.n_features_in_ = model, names, model.needs, len(names)
        self.__dict__.pop("feature_names_in_", None)
        if is_named:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    @property
    def _fitted(self) -> _native.Model:
        if "_model" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call `fit` first")
        return self._model

    def _read(self, X: TableLike, only_needed: bool = True) -> _native.Table:
        """Columns go by name if both tables have names, and otherwise by position."""
        self._fitted  # noqa: B018
        was_named = hasattr(self, "feature_names_in_")
        table, is_named = read_table(X, self._needs if only_needed else None)
        if not (is_named and (was_named or set(self._needs).issubset(table.names))):
            if table.width != self.n_features_in_:
                expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
                raise ValueError(f"X has {table.width} features, but {expected}")
            table.names = self._names
        return table

    def _score(self, X: TableLike, decide: bool = False) -> NDArray[Any]:
        values, warnings = self._fitted.predict(self._read(X), decide, jobs(self.n_jobs))
        warn(warnings, stacklevel=4)
        return np.asarray(values)

    def _by_bag(self, X: TableLike, *columns: ColumnLike | None) -> list[Any]:
        """Columns with a cell for each row of X, cut down to one for each row of `predict`."""
        if self.bag is None:
            return list(columns)
        rows = self.suspects(X)
        return [None if column is None else take(as_column(column), rows) for column in columns]

    def _facts(self) -> dict[str, Any]:
        return json.loads(self._fitted.facts())

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share, in the order of X. They add up to 1."""
        shares = {entry["column"]: entry["importance"] for entry in self._facts()["importances"]}
        return np.array([shares.get(name, 0.0) for name in self._names])

    @property
    def members_(self) -> list[dict[str, Any]]:
        """Each member's learner, ratio, rows, held-out score and weight."""
        return self._facts()["members"]

    @property
    def metrics_(self) -> dict[str, dict[str, float]]:
        """Each metric's `value`, `low` and `high`, from rows that the members judging them were not fitted on."""
        return self._facts()["metrics"]

    def inspect(self) -> Inspection:
        """The schema, settings, members, held-out metrics and importances. A notebook shows them with curves."""
        return Inspection(self._fitted.inspect())

    def _reasons(self, X: TableLike, count: int) -> tuple[Any, Any, Any, Any]:
        model = self._fitted
        (columns, cells, parts, sums), warnings = model.explain(self._read(X), count, jobs(self.n_jobs))
        warn(warnings, stacklevel=4)
        sums = np.asarray(sums).reshape(-1, 3)
        shape = (len(sums), len(columns) // max(len(sums), 1))
        names, texts = (np.array(words, dtype=object).reshape(shape) for words in (columns, cells))
        return names, texts, np.asarray(parts).reshape(shape), sums

    def explain(self, X: TableLike, n: int = 3) -> Any:
        """Each row's `n` strongest columns, as `rarebag predict --explain` gives them.

        The result is a table of X's library, or a pandas DataFrame for an array. In each row `baseline`, the
        contributions and `other_contribution` add up to `score`, which is the log-odds or the predicted number.
        """
        if n < 1:
            raise ValueError(f"`n` is {n}, and must be at least 1")
        columns, cells, parts, sums = self._reasons(X, n)
        reasons = {
            f"reason_{place + 1}{suffix}": values[:, place]
            for place in range(columns.shape[1])
            for suffix, values in (("", columns), ("_value", cells), ("_contribution", parts))
        }
        totals = dict(zip(("other_contribution", "baseline", "score"), sums.T, strict=True))
        return frame_like(library(X), reasons | totals, X.index if library(X) == "pandas" else None)

    def contributions(self, X: TableLike) -> NDArray[np.float64]:
        """Shapley values: one column for each of the training X's, and then the baseline.

        A row adds up to the rare class's log-odds, the predicted class's if there are several, or the number.
        """
        columns, _, parts, sums = self._reasons(X, len(self._fitted.needs))
        place = {name: index for index, name in enumerate(self._names)}
        places = np.fromiter(map(place.__getitem__, columns.flat), np.intp).reshape(columns.shape)
        result = np.zeros((len(sums), len(self._names) + 1))
        np.put_along_axis(result, places, parts, axis=1)
        result[:, -1] = sums[:, 1]
        return result

    def suspects(self, X: TableLike) -> NDArray[np.int64]:
        """With `bag`, the position in X of each bag's most suspicious row, in the order of `predict`'s results."""
        return np.asarray(self._fitted.suspects(self._read(X), jobs(self.n_jobs)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, whole or not at all, which `load` and the command read."""
        self._fitted.save(path)

    def to_onnx(self) -> bytes:
        """The bytes of an ONNX file that scores as this model does."""
        return self._fitted.to_onnx()

    def __setattr__(self, name: str, value: Any) -> None:
        has_password = name == "broker" and type(value) is str and _strip_password(value) != value
        super().__setattr__(name, _Login(value) if has_password else value)

    def __getstate__(self) -> dict[str, Any]:
        """A fitted model is pickled to be shared. An unfitted one goes to joblib's workers, which need the password."""
        state = dict(super().__getstate__())
        return state | {"broker": _strip_password(self.broker)} if "_model" in state else state

    def _repr_html_(self) -> str | None:
        return self.inspect()._repr_html_() if hasattr(self, "_model") else None

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags


class _Login(str):
    """A URL that is never shown with its password, since notebooks are shared with their output."""

    def __repr__(self) -> str:
        return repr(_strip_password(self))


def _strip_password(broker: str | None) -> str | None:
    return re.sub(r"(://[^:@]*):.*@", r"\1@", str(broker)) if isinstance(broker, str) else broker


@dataclass(kw_only=True, repr=False, eq=False)
class RareBagClassifier(ClassifierMixin, RareBag):
    __doc__ = f"""Finds a rare class, with calibrated probabilities and a threshold chosen on held-out rows.

    X may hold numbers, text, dates and missing cells as they are. The parameters are the flags of `rarebag train`.

    Parameters
    ----------
    rare : label
        The class to find. The default is the least frequent.
    threshold : str or float
        When `predict` gives the rare class: 0.3, "f1", "recall=0.9", "precision=0.8", "alerts=0.5%", or "cost=1:50"
        (false alarm : miss).{_COMMON}
    Attributes
    ----------
    classes_, rare_class_, threshold_, n_features_in_, feature_names_in_, feature_importances_, members_, metrics_
    """

    rare: Any = None
    threshold: str | float = "f1"

    def fit(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None, groups: ColumnLike | None = None
    ) -> Self:
        """Train. Rows of weight 0 or with no label are left out, and a group stays on one side of every split."""
        y = self._column(y)
        labels = Labels(y)
        if len(labels.values) == 1 and self.method != "one-class":
            raise ValueError(f'y has only one class, {labels.words[0]!r}; only method="one-class" can learn from that')
        model, request = self._train("classify", X, y, sample_weight, groups)
        return self._adopt_classes(model, labels)._adopt(model, request.names, request.is_named)

    def _adopt_classes(self, model: _native.Model, labels: Labels) -> Self:
        """`classes_` are the caller's own values in NumPy's order, which need not be the model's."""
        found: dict[int, int] = {}
        for index, code in enumerate(model.classes_of(labels.words)):
            if code is not None and found.setdefault(code, index) != index:
                pair = f"{labels.words[found[code]]!r} and {labels.words[index]!r}"
                raise ValueError(f"y holds {pair}, which spell one class; unify them, or number the classes")
        self.classes_: NDArray[Any] = labels.values[list(found.values())]
        self._codes = np.array(list(found))
        return self

    def _has_probabilities(self) -> bool:
        return self._model.class_count > 1 if hasattr(self, "_model") else True

    @property
    def rare_class_(self) -> Any:
        """The rare one of two classes, or else None."""
        code = self._fitted.rare_class
        return None if code is None else self.classes_[self._codes == code][0]

    @property
    def threshold_(self) -> float | None:
        """With two classes, the rare one's probability from which `predict` gives it."""
        return self._facts()["threshold"]

    def set_threshold(self, threshold: str | float) -> Self:
        """Choose another threshold from the held-out scores that the model stores, without training again."""
        self._model, is_met = self._fitted.with_threshold(str(threshold))
        self.threshold = threshold
        warn([] if is_met else [f"no threshold meets {threshold} on the held-out rows, so the nearest is used"])
        return self

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The rare class from `threshold_` up; of several classes, the most probable.

        A model that saw one class says whether each row is an anomaly.
        """
        codes = self._score(X, decide=True)
        return self.classes_[np.argsort(self._codes)].take(codes) if self._has_probabilities() else codes == 1

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """The accuracy of `predict`. With `bag` it counts bags, and `y` still has a label for each row."""
        return super().score(X, *self._by_bag(X, y, sample_weight))

    @available_if(_has_probabilities)
    def predict_proba(self, X: TableLike) -> NDArray[np.float64]:
        """Calibrated probabilities, with one column for each of `classes_`."""
        probabilities = self._score(X).reshape(-1, len(self._codes))
        codes = self._codes.tolist()
        return probabilities if codes == sorted(codes) else probabilities[:, codes]

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: TableLike) -> NDArray[np.float64]:
        """The logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @available_if(lambda self: not self._has_probabilities())
    def anomaly_score(self, X: TableLike) -> NDArray[np.float64]:
        """Of a model that saw one class, how strange each row is."""
        return self._score(X)


@dataclass(kw_only=True, repr=False, eq=False)
class RareBagRegressor(RegressorMixin, RareBag):
    __doc__ = f"""Predicts a number whose extreme values are rare.

    X may hold numbers, text, dates and missing cells as they are. The parameters are the flags of `rarebag train`.

    Parameters
    ----------{_COMMON}
    Attributes
    ----------
    n_features_in_, feature_names_in_, feature_importances_, members_, metrics_
    """

    def fit(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None, groups: ColumnLike | None = None
    ) -> Self:
        """Train. Rows of weight 0 or with no label are left out, and a group stays on one side of every split."""
        model, request = self._train("regress", X, self._column(y), sample_weight, groups)
        return self._adopt(model, request.names, request.is_named)

    def predict(self, X: TableLike) -> NDArray[np.float64]:
        """The predicted numbers."""
        return self._score(X)

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """R squared of `predict`. With `bag` it counts bags, and `y` still has a number for each row."""
        return super().score(X, *self._by_bag(X, y, sample_weight))


def load(path: str | os.PathLike[str]) -> RareBagClassifier | RareBagRegressor:
    """Read a model file that `save` or the command wrote, as a fitted estimator with the stored settings."""
    model = _native.Model.load(path)
    facts, (names, is_named) = json.loads(model.facts()), model.inputs
    estimator = RareBagClassifier() if facts["classes"] else RareBagRegressor()
    settings = facts["settings"]
    stored = settings | settings.get("machine", {}) | settings.get("bags", {})
    stored |= {"random_state": stored.get("seed"), "rare": None if stored.get("rare") is None else facts["rare"]}
    if sharing := stored.get("sharing"):
        stored["sharing"] = "{common}:{auxiliary}".format(**sharing)
    roles = zip(("weight", "group", "time", "bag", "tasks"), model.roles, strict=True)
    stored |= {role: column for role, column in roles if column not in ("sample_weight", "groups")}
    needs = set(model.needs)
    stored["ignore"] = [name for name in names if name not in needs] or None
    stored["include"] = [column for column in model.roles[:3] if column in needs] or None
    stored["categorical"] = [name for name in model.coded if name != stored["tasks"]] or None
    estimator.set_params(**{name: stored[name] for name in estimator.get_params() if stored.get(name) is not None})
    if isinstance(estimator, RareBagClassifier):
        classes = np.array(facts["classes"])
        estimator._codes = np.argsort(classes)
        estimator.classes_ = classes[estimator._codes].astype(object if classes.dtype.kind == "U" else classes.dtype)
    return estimator._adopt(model, names, is_named and names != default_names(len(names)))
