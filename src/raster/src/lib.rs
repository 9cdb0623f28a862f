//! Primitive assembly, clipping, set-up, binning and coverage.
