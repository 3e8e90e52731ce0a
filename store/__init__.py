"""The log on disk, its keys and its snapshot, and the `Store` that keeps projections up to date with them."""
