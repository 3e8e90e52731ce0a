"""The state that is computed from the events, and the search index over it."""
