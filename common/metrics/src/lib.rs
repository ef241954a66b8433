//! Metrics with intervals, score curves and thresholds.
