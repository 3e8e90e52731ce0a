"""The state that the events fold into, and the search index over it."""
