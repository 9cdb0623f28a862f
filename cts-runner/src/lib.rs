//! Runs conformance tests on any Vulkan driver.

#![deny(unsafe_code)]
