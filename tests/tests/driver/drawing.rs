//! Drawing, checked against the specification's rules worked out on the host.

mod advanced_blend;
mod canvas;
mod conservative;
mod coverage;
mod depth_range;
mod dynamic_pass;
mod fragment_operations;
mod implicit_samples;
mod pixel_order;
mod random_scenes;
mod random_stages;
mod samples;
mod three_channels;
mod vertices;
