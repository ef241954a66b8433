"""River's adaptive random forest on a labelled stream, with and without delayed labels.

Predicting does not change the forest, so one pass gives both results: each chunk is predicted whole before any of its
labels is known, and then row by row as they become known. Only the first of these, and learning, are timed.
"""

import time

import pandas as pd
from river import forest


class RiverRun:
    """A pass over `frame`, one chunk for each call of `step`."""

    def __init__(self, frame: pd.DataFrame, chunk: int) -> None:
        text = [name for name in frame if name != "label" and not pd.api.types.is_numeric_dtype(frame[name])]
        self.model = forest.ARFClassifier(seed=0, nominal_attributes=text or None)
        self.chunk = chunk
        self.delayed: list[bool] = []
        self.prompt: list[bool] = []
        self.seconds = 0.0

    def step(self, frame: pd.DataFrame) -> bool:
        """Takes the next chunk, and says whether rows remain."""
        part = frame.iloc[len(self.delayed) :][: self.chunk]
        records = part.drop(columns="label").to_dict("records")
        rows = [{name: cell for name, cell in row.items() if not pd.isna(cell)} for row in records]
        labels = part["label"].tolist()
        start = time.process_time()
        self.delayed += [self.model.predict_one(row) == label for row, label in zip(rows, labels, strict=True)]
        self.seconds += time.process_time() - start
        for row, label in zip(rows, labels, strict=True):
            self.prompt.append(self.model.predict_one(row) == label)
            start = time.process_time()
            self.model.learn_one(row, label)
            self.seconds += time.process_time() - start
        return len(self.delayed) < len(frame)

    def result(self) -> dict[str, float]:
        """Accuracies leave out the first chunk, for which delayed labels give no model."""
        judged = len(self.delayed) - self.chunk
        return {
            "rows": len(self.delayed),
            "delayed": sum(self.delayed[self.chunk :]) / judged,
            "prompt": sum(self.prompt[self.chunk :]) / judged,
            "seconds": self.seconds,
        }
