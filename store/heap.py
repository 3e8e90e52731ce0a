"""Gives freed memory back to the system."""

import ctypes


def trim_heap() -> None:
    """glibc keeps what large arrays leave behind, which can be hundreds of megabytes. Other systems need nothing."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
