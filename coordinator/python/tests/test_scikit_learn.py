"""The estimators inside scikit-learn. These tests run on its newest release and on the oldest that is supported."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rarebag import RareBagClassifier, RareBagRegressor

pytestmark = pytest.mark.filterwarnings("ignore::rarebag.DataWarning")

DRAWS = "a row of weight 2 is drawn into chunks and folds once, and two copies of it twice"


def expected_failures(estimator):
    failures = {f"check_sample_weight_equivalence_on_{kind}_data": DRAWS for kind in ("dense", "sparse")}
    if getattr(estimator, "threshold", None) == "f1":
        failures["check_classifiers_train"] = "predict goes by the chosen threshold, not by the larger probability"
    return failures


@parametrize_with_checks([RareBagClassifier(), RareBagRegressor()], expected_failed_checks=expected_failures)
def test_checks(estimator, check):
    check(estimator)


def test_cross_validation_and_search(payments):
    X, y = payments
    estimator = RareBagClassifier(effort="quick")
    assert cross_val_score(estimator, X, y, scoring="roc_auc", cv=3).min() > 0.85
    search = GridSearchCV(estimator, {"method": ["plain", "smote"]}, scoring="average_precision", cv=2).fit(X, y)
    assert search.best_estimator_.inspect()["settings"]["method"] == search.best_params_["method"]
    assert search.best_score_ > 0.5


def test_pipeline(numbers):
    X, y = numbers
    pipeline = make_pipeline(StandardScaler(), RareBagRegressor(effort="quick"))
    assert cross_val_score(pipeline, X, X[:, 0] + y, cv=2).min() > 0.9


def test_groups_are_routed(numbers):
    X, y = numbers
    with config_context(enable_metadata_routing=True):
        estimator = RareBagClassifier(effort="quick").set_fit_request(groups=True)
        params = {"groups": np.arange(len(y)) // 8}
        fitted = cross_validate(estimator, X, y, cv=GroupKFold(2), params=params, return_estimator=True)["estimator"]
    assert fitted[0].n_features_in_ == 4


def test_pickle_and_clone(model, payments):
    X, y = payments
    for twin in pickle.loads(pickle.dumps(model)), clone(model).fit(X, y):
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        np.testing.assert_array_equal(twin.feature_names_in_, X.columns)
