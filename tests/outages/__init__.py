"""Three writers on one shared log, under faults. From `tests/`: `python -m outages --rounds 10 --longest 45`."""
