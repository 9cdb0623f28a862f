//! A small safe Vulkan client for tools and tests.
