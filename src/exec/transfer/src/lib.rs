//! Copies, blits, clears and resolves.
