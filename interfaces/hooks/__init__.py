"""Coding agents' hooks. `entry` is the process that a client starts, and `listener` answers it inside a server."""
