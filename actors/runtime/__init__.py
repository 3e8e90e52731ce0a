"""What runs the actors: mailboxes, timers, supervision, and sharing work between processes."""
