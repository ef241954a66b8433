"""Parameters, and how they become the command's flags."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from ._inputs import ColumnLike, TableLike, add_column, read_table
from ._native import Table

Column: TypeAlias = str | int
Seed: TypeAlias = int | np.random.RandomState | None

_COLUMNS = {"columns": True}


@dataclass(kw_only=True, repr=False, eq=False)
class Settings:
    """A field for each flag of `rarebag train`. None leaves it out; one that defaults to False is a switch."""

    method: str = "focused"
    effort: str = "standard"
    ratios: str | Sequence[str] | None = None
    members: int | None = None
    learner: str | None = None
    features: str = "columns"
    cost: float | None = None
    gamma: float | None = None
    nu: float | None = None
    weigh_by: str | None = None
    combine: str | None = None
    max_rows: int | None = None
    weight: Column | None = field(default=None, metadata=_COLUMNS)
    group: Column | None = field(default=None, metadata=_COLUMNS)
    time: Column | None = field(default=None, metadata=_COLUMNS)
    bag: Column | None = field(default=None, metadata=_COLUMNS)
    tasks: Column | None = field(default=None, metadata=_COLUMNS)
    sharing: str | float | None = None
    task_tree: str | None = None
    similarity_weights: bool = False
    ignore: Column | Sequence[Column] | None = field(default=None, metadata=_COLUMNS)
    categorical: Column | Sequence[Column] | None = field(default=None, metadata=_COLUMNS)
    numeric: Column | Sequence[Column] | None = field(default=None, metadata=_COLUMNS)
    include: Column | Sequence[Column] | None = field(default=None, metadata=_COLUMNS)
    broker: str | None = None
    broker_user: str | None = None
    broker_password_file: str | os.PathLike[str] | None = None
    broker_ca: str | os.PathLike[str] | None = None
    payload_store: str | os.PathLike[str] | None = None
    worker_timeout: int | None = None
    n_jobs: int | None = None
    random_state: Seed = 0


@dataclass
class Request:
    """A table with its label, and the flags to train on it with."""

    table: Table
    words: list[str]
    names: list[str]
    is_named: bool

    @classmethod
    def of(
        cls,
        settings: Settings,
        objective: str | None,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None,
        groups: ColumnLike | None,
    ) -> "Request":
        table, is_named = read_table(X)
        names = table.names
        flags: dict[str, Any] = {"objective": objective, "seed": seed(settings.random_state)}
        for parameter in fields(settings):
            value = getattr(settings, parameter.name)
            if value is not None and parameter.name not in ("n_jobs", "random_state"):
                is_column = parameter.metadata == _COLUMNS
                flags[parameter.name] = column_names(value, names, parameter.name) if is_column else value
        label = getattr(y, "name", None)
        flags["label"] = add_column(table, y, label if label and isinstance(label, str) else "label", "y")
        for flag, role, values in (("weight", "sample_weight", sample_weight), ("group", "groups", groups)):
            if values is not None:
                if flag in flags:
                    raise ValueError(f"both `{flag}` and `{role}` were given; leave one out")
                flags[flag] = add_column(table, values, role, role)
        switches = {parameter.name for parameter in fields(settings) if parameter.default is False}
        words = [f"--{flag.replace('_', '-')}" for flag in switches if flags.pop(flag, False)]
        words += [f"--{flag.replace('_', '-')}={item}" for flag, value in flags.items() for item in _items(value)]
        return cls(table, words, names, is_named)


def _items(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def column_names(columns: Any, names: list[str], parameter: str) -> list[str]:
    """The columns meant by names, positions from 0, or a mask."""
    items = _items(columns)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"`{parameter}` marks {len(items)} columns, and X has {len(names)}")
        return [name for name, is_marked in zip(names, items, strict=True) if is_marked]
    known = set(names)
    for item in items:
        if not (-len(names) <= int(item) < len(names) if isinstance(item, Integral) else item in known):
            raise ValueError(f"`{parameter}` names {item!r}, which is none of the {len(names)} columns of X")
    return [names[int(item)] if isinstance(item, Integral) else item for item in items]


def seed(random_state: Seed) -> int:
    """An integer is the command's `--seed`. Anything else draws one, as scikit-learn does."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**64:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def jobs(n_jobs: int | None) -> int:
    """By default every core, or the share that joblib has given this process."""
    if n_jobs is not None:
        return n_jobs
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdecimal() and int(share) > 0 else -1
