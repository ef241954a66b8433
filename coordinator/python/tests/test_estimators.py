import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score, recall_score

from rarebag import DataWarning, RareBagClassifier, RareBagRegressor, compare, evaluate, load


def quick(**parameters):
    return RareBagClassifier(effort="quick", **parameters)


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "Float64", "boolean", "category", "int64[pyarrow]", "string"])
def test_nullable_labels_act_as_plain_ones(model, payments, dtype):
    X, y = payments
    labels = y.astype(dtype)
    nullable = quick().fit(X, labels)
    np.testing.assert_array_equal(nullable.predict_proba(X), model.predict_proba(X))
    assert nullable.classes_.tolist() == sorted(labels.unique())
    assert nullable.classes_.dtype != object or dtype == "string"
    assert recall_score(labels, nullable.predict(X), average="macro") == recall_score(
        y, model.predict(X), average="macro"
    )


def test_a_blank_label_is_skipped_and_reported(payments):
    X, y = payments
    with pytest.warns(DataWarning, match="blank label: 1"):
        blank = quick().fit(X, y.astype("Int64").mask(y.index == 0))
    assert blank.classes_.tolist() == [0, 1]
    np.testing.assert_array_equal(blank.predict_proba(X), quick().fit(X[1:], y[1:]).predict_proba(X))


@pytest.mark.parametrize("abundant, rare", [("ok", "fraud"), (" <=50K", " >50K"), ("9", "10"), (1, -1), (False, True)])
def test_labels_come_back_as_given(payments, abundant, rare):
    X, y = payments
    labels = np.where(y, rare, abundant)
    fitted = quick().fit(X, labels)
    np.testing.assert_array_equal(fitted.classes_, np.unique(labels))
    assert fitted.rare_class_ == rare
    probability = fitted.predict_proba(X)[:, fitted.classes_.tolist().index(rare)]
    assert average_precision_score(y, probability) > 0.6
    np.testing.assert_array_equal(fitted.predict(X), np.where(probability >= fitted.threshold_, rare, abundant))


def test_several_classes_are_in_numpys_order(numbers, tmp_path):
    X, _ = numbers
    y = np.array(["9", "10", "100"])[np.digitize(X[:, 0] + X[:, 1], [30, 70])]
    fitted = quick().fit(X, y)
    fitted.save(tmp_path / "model.rbag")
    for estimator in fitted, load(tmp_path / "model.rbag"):
        assert estimator.classes_.tolist() == ["10", "100", "9"]
        assert estimator.score(X, y) > 0.9
        np.testing.assert_array_equal(estimator.classes_[estimator.predict_proba(X).argmax(1)], estimator.predict(X))


def test_two_spellings_of_a_class_are_refused(numbers):
    X, y = numbers
    with pytest.raises(ValueError, match="'A' and 'a'"):
        quick().fit(X, np.where(y, "b", np.where(np.arange(len(y)) % 2, "a", "A")))


def test_one_class_finds_anomalies(numbers):
    X, _ = numbers
    detector = RareBagClassifier(method="one-class").fit(X, np.zeros(len(X)))
    rows = np.array([X.mean(0), X.max(0) * 10])
    assert detector.predict(rows).tolist() == [False, True]
    assert np.diff(detector.anomaly_score(rows)) > 0
    assert not hasattr(detector, "predict_proba")


def test_rows_of_weight_zero_change_nothing(model, payments):
    X, y = payments
    weights = np.r_[np.ones(len(y)), np.zeros(10)]
    padded = quick().fit(pd.concat([X, X[:10]]), pd.concat([y, 1 - y[:10]]), sample_weight=weights)
    np.testing.assert_allclose(padded.predict_proba(X), model.predict_proba(X), atol=1e-6)


def test_groups_and_a_group_column_agree(payments):
    X, y = payments
    groups = np.arange(len(y)) // 5
    by_column, by_argument = quick(group="card").fit(X.assign(card=groups), y), quick().fit(X, y, groups=groups)
    assert by_column.metrics_ == by_argument.metrics_ != quick().fit(X, y).metrics_


def test_columns_are_named_by_position_from_zero_or_with_commas(payments):
    X, y = payments
    fitted = quick(ignore=[0, "a,b"]).fit(X.rename(columns={"items": "a,b"}), y)
    assert [column["name"] for column in fitted.inspect().schema] == ["noise", "channel", "abroad", "day"]


def test_attributes(model, payments):
    assert model.feature_names_in_[model.feature_importances_.argmax()] == "amount"
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert sum(member["weight"] for member in model.members_) == pytest.approx(1)
    assert model.metrics_["roc_auc"]["low"] > 0.8


def test_explanations_add_up(model, payments):
    X = payments[0][5:60]
    probability, contributions = model.predict_proba(X)[:, 1], model.contributions(X)
    np.testing.assert_allclose(1 / (1 + np.exp(-contributions.sum(1))), probability, atol=1e-5)
    reasons = model.explain(X, n=2)
    assert reasons.index.equals(X.index)
    assert reasons["reason_1"].tolist() == X.columns[abs(contributions[:, :-1]).argmax(1)].tolist()
    assert model.explain(pl.from_pandas(X), n=2)["score"].to_list() == reasons["score"].tolist()
    assert model.explain(pa.table(X), n=2)["reason_2"].to_pylist() == reasons["reason_2"].tolist()


def test_a_new_threshold_needs_no_training(payments):
    X, y = payments
    moved, trained = quick().fit(X, y).set_threshold("recall=0.95"), quick(threshold="recall=0.95").fit(X, y)
    assert moved.get_params() == trained.get_params()
    assert moved.threshold_ == trained.threshold_


def test_evaluation_equals_scikit_learns(model, payments):
    X, y = payments
    for weights in None, np.arange(len(y)) % 3 + 1:
        expected = average_precision_score(y, model.predict_proba(X)[:, 1], sample_weight=weights)
        table = evaluate(model, X, y, sample_weight=weights).to_pandas()
        assert table.loc["average_precision", "value"] == pytest.approx(expected)


def test_results_show_in_a_notebook(payments, tmp_path):
    X, y = payments
    X = X.rename(columns={"amount": '"><b>amount'})
    fitted = quick().fit(X, y)
    comparison = compare(X, y, ["random-under", "plain"], folds=2)
    assert comparison.to_pandas().index.tolist() == ["random-under", "plain"]
    for result in fitted.inspect(), evaluate(fitted, X, y), comparison:
        assert "average_precision" in repr(result)
        assert "&lt;svg" in result._repr_html_() and result._repr_html_().count("<") == 2
        result.save(tmp_path / "report.html")
        assert "<svg" in (tmp_path / "report.html").read_text()
    assert fitted._repr_html_() == fitted.inspect()._repr_html_()


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"effort": "hard"}, "`effort`.*quick, standard, thorough"),
        ({"method": "magic"}, "magic.*focused"),
        ({"members": 0}, "`members`"),
        ({"rare": 7}, '`rare` "7" is not a value'),
        ({"ignore": ["nothing"]}, "`ignore` names 'nothing'"),
        ({"n_jobs": 0}, "`n_jobs`"),
    ],
)
def test_bad_parameters_are_named(payments, parameters, message):
    with pytest.raises(ValueError, match=message):
        RareBagClassifier(**parameters).fit(*payments)


def test_file_errors_are_ordinary(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.rbag"):
        load(tmp_path / "absent.rbag")
    with pytest.raises(OSError):
        model.save(tmp_path / "absent" / "model.rbag")
    with pytest.raises(ValueError, match="not a rarebag model"):
        load(__file__)


def test_a_leak_and_an_id_are_reported(payments):
    X, y = payments
    with pytest.warns(DataWarning) as caught:
        quick().fit(X.assign(refund=y * 2.5, id=np.arange(len(y))), y)
    messages = " ".join(str(warning.message) for warning in caught)
    assert '"refund" alone gives the label away' in messages and 'left out "id"' in messages
    assert {warning.filename for warning in caught} == {__file__}


def test_regression_takes_whole_numbers(numbers):
    X, _ = numbers
    assert RareBagRegressor(effort="quick").fit(X, (X[:, 0] // 10).astype(int)).score(X, X[:, 0] // 10) > 0.95


def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(Path(__file__).parents[3] / "examples/alerts.py")
    assert recall_score(names["y_test"], names["model"].predict(names["X_test"])) > 0.75
