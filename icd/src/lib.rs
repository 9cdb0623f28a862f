//! The Vulkan driver library: loader interface, handles and pNext chains.
