"""Reading the text and Markdown files that people write."""
