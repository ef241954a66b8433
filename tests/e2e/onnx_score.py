"""Scores a CSV file with onnxruntime, and prints the outputs as JSON: onnx_score.py MODEL.onnx ROWS.csv"""

import csv
import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
with open(sys.argv[2], newline="", encoding="utf-8") as file:
    rows = list(csv.DictReader(file))
feed = {}
for column in session.get_inputs():
    if column.type == "tensor(string)":
        feed[column.name] = np.array([[row[column.name]] for row in rows], dtype=object)
    else:
        feed[column.name] = np.array([[float(row[column.name] or "nan")] for row in rows], dtype=np.float32)
names = [output.name for output in session.get_outputs()]
print(json.dumps({name: values.tolist() for name, values in zip(names, session.run(names, feed), strict=True)}))
