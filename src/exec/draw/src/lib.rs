//! Runs the draws of a render pass, tile by tile.
