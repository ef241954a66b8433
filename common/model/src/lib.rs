//! Fitted members, the ensemble, scoring and the model file.
