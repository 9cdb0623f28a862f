//! Allocations, and the buffers, images and descriptor sets that view them.
