//! Runs the same workloads on several Vulkan drivers.

#![deny(unsafe_code)]
