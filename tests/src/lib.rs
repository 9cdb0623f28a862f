//! Tests of the driver through the Vulkan loader.

#![deny(unsafe_code)]
