"""Reads the text and Markdown files that people write, and keeps a store in step with a folder of them."""
