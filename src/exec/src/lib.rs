//! Replays commands: the queue, timelines, dispatches and queries.
