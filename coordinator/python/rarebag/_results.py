"""Results that read as the command's JSON, print as its text, and show as its report in a notebook."""

import html
import json
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._native import Summary, write_file


class DataWarning(UserWarning):
    """Something in a table that its owner should know of, such as a leak, a blank label or an unseen level."""


def warn(lines: list[str], stacklevel: int = 3) -> None:
    for line in lines:
        warnings.warn(line, DataWarning, stacklevel)


class Result(Mapping[str, Any]):
    """Its keys are those of the command's `--json`, and are attributes too."""

    def __init__(self, summary: Summary) -> None:
        self._facts: dict[str, Any] = json.loads(summary.json)
        self._text, self._page = summary.text.rstrip(), summary.html

    def __getitem__(self, key: str) -> Any:
        return self._facts[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._facts:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return self._facts[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._facts]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        frame = 'sandbox="allow-scripts" style="width:100%;height:760px;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self._page)}"></iframe>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML page with tables and curves, which needs no network."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"a report's name must end in .html, unlike {os.fspath(path)!r}")
        write_file(path, self._page.encode())


class Evaluation(Result):
    """How a model does on labelled rows: `rows`, `metrics`, `threshold`, `confusion` and more."""

    def to_pandas(self) -> Any:
        """One row for each metric, with its value and 95% interval."""
        import pandas as pd

        return pd.DataFrame.from_dict(self["metrics"], orient="index").rename_axis("metric")


class Comparison(Result):
    """How methods do on the same folds: `methods`, each with its `rank`, `metrics` and `verdict`."""

    def to_pandas(self) -> Any:
        """One row for each method, with the mean of each metric."""
        import pandas as pd

        def row(entry: dict[str, Any]) -> dict[str, Any]:
            means = {name: metric["value"] for name, metric in entry["metrics"].items()}
            return {key: entry[key] for key in ("method", "rank", "verdict", "seconds")} | means

        return pd.DataFrame(map(row, self["methods"])).set_index("method")


class Inspection(Result):
    """What a model is made of: `schema`, `settings`, `members`, `metrics`, `threshold` and `importances`."""

    def to_pandas(self) -> Any:
        """One row for each member."""
        import pandas as pd

        return pd.DataFrame(self["members"])
