"""imbalanced-learn's samplers, under its names. `Sampler` describes the parameters that all of them take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ._sampler import Sampler, option
from ._settings import Column, column_names

__all__ = [
    "ADASYN",
    "GAN",
    "SMOTE",
    "SMOTEENN",
    "SMOTEN",
    "SMOTENC",
    "SVMSMOTE",
    "AllKNN",
    "BorderlineSMOTE",
    "ClusterCentroids",
    "CondensedNearestNeighbour",
    "EditedNearestNeighbours",
    "InstanceHardnessThreshold",
    "KMeansSMOTE",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "OneSidedSelection",
    "RandomOverSampler",
    "RandomUnderSampler",
    "RepeatedEditedNearestNeighbours",
    "SMOTETomek",
    "Sampler",
    "TomekLinks",
]


def _choice(parameter: str, value: Any, meanings: dict[str, Any]) -> Any:
    if value not in meanings:
        raise ValueError(f"`{parameter}` is {value!r}, and must be one of {list(meanings)}")
    return meanings[value]


@dataclass(kw_only=True, repr=False, eq=False)
class RandomUnderSampler(Sampler):
    """Keeps a random part of the abundant rows, and a DataFrame's index."""

    _name = "random-under"
    _keeps_index = True
    replacement: bool = option(False, "replacement")

    def _reads_cells(self) -> bool:
        return False


@dataclass(kw_only=True, repr=False, eq=False)
class NearMiss(Sampler):
    """Keeps the abundant rows that are near the nearest (version 1) or farthest (2) rare rows, or around each (3)."""

    _name = "near-miss"
    version: int = option(1, "version")
    n_neighbors: int = option(3, "neighbours")
    n_neighbors_ver3: int = option(3, "shortlist")


@dataclass(kw_only=True, repr=False, eq=False)
class TomekLinks(Sampler):
    """Removes rows that form a pair of mutual nearest neighbours with a row of another class."""

    _name = "tomek"


@dataclass(kw_only=True, repr=False, eq=False)
class EditedNearestNeighbours(Sampler):
    """Removes rows unless all their neighbours, or with `kind_sel="mode"` most, are of their class."""

    _name = "enn"
    n_neighbors: int = option(3, "neighbours")
    kind_sel: str = option("all", "agreement")


@dataclass(kw_only=True, repr=False, eq=False)
class RepeatedEditedNearestNeighbours(EditedNearestNeighbours):
    """Repeats `EditedNearestNeighbours` until it removes nothing."""

    _name = "repeated-enn"
    max_iter: int = option(100, "rounds")


@dataclass(kw_only=True, repr=False, eq=False)
class AllKNN(EditedNearestNeighbours):
    """Runs `EditedNearestNeighbours` with 1, 2 and so on up to `n_neighbors` neighbours."""

    _name = "all-knn"
    allow_minority: bool = option(False, "allow-minority")


@dataclass(kw_only=True, repr=False, eq=False)
class CondensedNearestNeighbour(Sampler):
    """Keeps the abundant rows that a nearest-neighbour rule needs."""

    _name = "condensed-nn"
    n_neighbors: int | None = option(None, "neighbours")
    n_seeds_S: int = option(1, "seeds")


@dataclass(kw_only=True, repr=False, eq=False)
class OneSidedSelection(CondensedNearestNeighbour):
    """Condenses in one pass, and then removes Tomek links."""

    _name = "one-sided"


@dataclass(kw_only=True, repr=False, eq=False)
class NeighbourhoodCleaningRule(Sampler):
    """Removes abundant rows that their neighbours misclassify, or that make rare rows misclassified."""

    _name = "neighbourhood-cleaning"
    n_neighbors: int = option(3, "neighbours")
    threshold_cleaning: float = option(0.5, "threshold")


@dataclass(kw_only=True, repr=False, eq=False)
class InstanceHardnessThreshold(Sampler):
    """Keeps the abundant rows that a cross-validated forest finds easiest."""

    _name = "instance-hardness"
    cv: int = option(5, "folds")


@dataclass(kw_only=True, repr=False, eq=False)
class ClusterCentroids(Sampler):
    """Replaces the abundant rows with k-means centres, or with `voting="hard"` the real rows nearest to those."""

    voting: str = "auto"

    def _rust_name(self) -> str:
        names = {"auto": "cluster-centroids", "soft": "cluster-centroids", "hard": "cluster-medoids"}
        return _choice("voting", self.voting, names)


@dataclass(kw_only=True, repr=False, eq=False)
class RandomOverSampler(Sampler):
    """Repeats rare rows, with noise if `shrinkage` is given."""

    _name = "random-over"
    shrinkage: float | None = option(None, "smoothing")

    def _reads_cells(self) -> bool:
        return bool(self.shrinkage)


@dataclass(kw_only=True, repr=False, eq=False)
class SMOTE(Sampler):
    """Makes rare rows between a rare row and one of its neighbours."""

    _name = "smote"
    k_neighbors: int = option(5, "neighbours")


class SMOTENC(SMOTE):
    """`SMOTE`, where `categorical_features` (names, positions or a mask) marks columns of numbers as levels.

    Text, categorical and boolean columns are levels in every sampler, marked or not.
    """

    def __init__(
        self,
        categorical_features: str | Sequence[Column] = "auto",
        *,
        sampling_strategy: Any = "auto",
        random_state: Any = None,
        k_neighbors: int = 5,
        scale: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sampling_strategy, random_state=random_state, k_neighbors=k_neighbors, scale=scale, n_jobs=n_jobs
        )
        self.categorical_features = categorical_features

    def _text(self, names: list[str]) -> list[bool]:
        is_auto = isinstance(self.categorical_features, str) and self.categorical_features == "auto"
        marked = set(column_names([] if is_auto else self.categorical_features, names, "categorical_features"))
        return [name in marked for name in names]


class SMOTEN(SMOTE):
    """`SMOTE`, where every column holds levels."""

    def _text(self, names: list[str]) -> list[bool]:
        return [True] * len(names)


@dataclass(kw_only=True, repr=False, eq=False)
class BorderlineSMOTE(SMOTE):
    """`SMOTE` from the rare rows of which most of `m_neighbors` neighbours are of other classes."""

    _name = "borderline-smote"
    m_neighbors: int = option(10, "witnesses")
    kind: str = "borderline-1"

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"version": _choice("kind", self.kind, {"borderline-1": 1, "borderline-2": 2})}


@dataclass(kw_only=True, repr=False, eq=False)
class SVMSMOTE(SMOTE):
    """`SMOTE` from an SVM's rare support vectors."""

    _name = "svm-smote"
    m_neighbors: int = option(10, "witnesses")
    out_step: float = option(0.5, "out-step")


@dataclass(kw_only=True, repr=False, eq=False)
class KMeansSMOTE(SMOTE):
    """`SMOTE` within the k-means clusters where rare rows are common. `kmeans_estimator` is the number of clusters."""

    _name = "kmeans-smote"
    k_neighbors: int = option(2, "neighbours")
    kmeans_estimator: int | None = option(None, "clusters")
    cluster_balance_threshold: str | float = option("auto", "balance")
    density_exponent: str | float = option("auto", "exponent")


@dataclass(kw_only=True, repr=False, eq=False)
class ADASYN(Sampler):
    """`SMOTE` that makes more rows around the rare rows with many neighbours of other classes."""

    _name = "adasyn"
    n_neighbors: int = option(5, "neighbours")


@dataclass(kw_only=True, repr=False, eq=False)
class GAN(Sampler):
    """Adds rows from a conditional GAN. With `sampling_strategy="auto"`, entropy balancing says how many.

    `target` is the imbalance that entropy balancing may leave, in nats, and `times` then multiplies every class.
    `filter` draws again where a row is nearest to another class's centre in Fisher space.
    """

    _name = "gan"
    steps: int = option(2000, "steps")
    hidden: int = option(64, "hidden")
    filter: bool = option(False, "filter")
    target: float | None = None
    times: float | None = None
    categorical_features: Column | Sequence[Column] | None = None
    scale: bool = True

    def _text(self, names: list[str]) -> list[bool]:
        marked = column_names(self.categorical_features, names, "categorical_features")
        return [name in marked for name in names]

    def _steps(self, strategy: Callable[[Sampler], Any]) -> list[dict[str, Any]]:
        [step] = super()._steps(strategy)
        if step["strategy"] in ("auto", {"entropy": None}):
            step["strategy"] = {"entropy": self.target}
        elif self.target is not None:
            raise ValueError("`target` applies only to entropy balancing; leave it or `sampling_strategy` out")
        return [{**step, "times": self.times}]


@dataclass(kw_only=True, repr=False, eq=False)
class _Cleaned(Sampler):
    smote: Sampler | None = None

    def _then(self, cleaner: Sampler, strategy: Callable[[Sampler], Any]) -> list[dict[str, Any]]:
        grower = SMOTE(self.sampling_strategy, scale=self.scale) if self.smote is None else self.smote
        if not (isinstance(grower, Sampler) and isinstance(cleaner, Sampler)):
            raise TypeError(f"the parts of a {type(self).__name__} must come from rarebag.samplers")
        return grower._steps(strategy) + cleaner._steps(strategy)

    def _text(self, names: list[str]) -> list[bool]:
        return self.smote._text(names) if isinstance(self.smote, Sampler) else super()._text(names)


@dataclass(kw_only=True, repr=False, eq=False)
class SMOTEENN(_Cleaned):
    """`SMOTE`, and then `EditedNearestNeighbours` on every class. `smote` and `enn` replace either."""

    enn: EditedNearestNeighbours | None = None

    def _steps(self, strategy: Callable[[Sampler], Any]) -> list[dict[str, Any]]:
        return self._then(self.enn or EditedNearestNeighbours("all", scale=self.scale), strategy)


@dataclass(kw_only=True, repr=False, eq=False)
class SMOTETomek(_Cleaned):
    """`SMOTE`, and then `TomekLinks` on every class. `smote` and `tomek` replace either."""

    tomek: TomekLinks | None = None

    def _steps(self, strategy: Callable[[Sampler], Any]) -> list[dict[str, Any]]:
        return self._then(self.tomek or TomekLinks("all", scale=self.scale), strategy)
