"""What each command checks, and which events it appends. Nothing here starts a thread."""
