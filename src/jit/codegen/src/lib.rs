//! Turns shader IR into installed machine code.
