//! Vulkan objects and command recording.

#![deny(unsafe_code)]
