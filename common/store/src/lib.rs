//! Files on disk and in object stores, behind one interface.
