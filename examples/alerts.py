"""Find hypothyroid patients: train, choose a threshold, explain the alerts, and compare with SMOTE."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

from rarebag import RareBagClassifier, compare, evaluate, load

patients = pd.read_csv(Path(__file__).with_name("hypothyroid.csv"))
X, y = patients.drop(columns="label"), patients["label"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# Text columns and missing cells go in as they are.
model = RareBagClassifier(threshold="recall=0.9").fit(X_train, y_train)
print(evaluate(model, X_test, y_test))

alerts = X_test[model.predict(X_test) == 1]
print(model.explain(alerts, n=2).head())

print(compare(X_train, y_train, ["focused", "smote"], folds=3, effort="quick"))

# `rarebag predict model.rbag DATA` reads this file too.
model.save("model.rbag")
print(load("model.rbag").predict_proba(X_test)[:5, 1])
