//! Drawing, checked against the specification's rules worked out on the host.

mod canvas;
mod coverage;
mod fragment_operations;
mod random_scenes;
mod random_stages;
mod samples;
mod vertices;
