//! Generates the vertex, fragment and output stages.
