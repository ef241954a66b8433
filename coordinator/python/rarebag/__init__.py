"""Find the rare rows in a table, with scikit-learn's estimators and imbalanced-learn's samplers."""

from importlib import import_module

from ._native import VERSION as __version__

# As typing's, which the `rarebag` command need not import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import samplers
    from ._estimators import RareBagClassifier, RareBagRegressor, load
    from ._judging import compare, evaluate
    from ._results import Comparison, DataWarning, Evaluation, Inspection

__all__ = [
    "Comparison",
    "DataWarning",
    "Evaluation",
    "Inspection",
    "RareBagClassifier",
    "RareBagRegressor",
    "__version__",
    "compare",
    "evaluate",
    "load",
    "samplers",
]

if not TYPE_CHECKING:
    # Names load at first use, so that the command starts without scikit-learn.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'rarebag' has no attribute {name!r}")
        if name == "samplers":
            return import_module(".samplers", __name__)
        modules = (import_module(module, __name__) for module in ("._results", "._estimators", "._judging"))
        globals()[name] = next(vars(module)[name] for module in modules if name in vars(module))
        return globals()[name]

    def __dir__():
        return __all__
