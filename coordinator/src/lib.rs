//! Plans chunks, runs them, and combines the members into a model.
