"""The vault: a folder with a Markdown note for each long-term memory."""
