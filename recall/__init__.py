"""Reading a store: queries, ranking, the brief, and records as callers see them."""
