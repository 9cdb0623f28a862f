//! Shader caching, resource access and the compute stage.
