"""What the log is kept for: history, the past, replay, verification, what-ifs, trends and backups."""
