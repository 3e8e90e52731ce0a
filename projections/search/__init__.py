"""The search index: words, vectors, and the fingerprints that find repeats."""
