//! Under- and oversamplers.
