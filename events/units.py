"""Converts to and from the log's integer units: microseconds for time, millionths for fractions."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], int]  # microseconds since 1970
Progress = Callable[[str, int, int], None]  # what is being done, how much is done, and out of how much

ONE = 1_000_000
SECOND_US = 1_000_000
DAY_US = 86_400 * SECOND_US

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def fixed(fraction: float) -> int:
    return round(fraction * ONE)


def to_us(moment: datetime) -> int:
    """Microseconds since 1970. A naive datetime is local time."""
    if moment.utcoffset() is None:
        moment = moment.astimezone()
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(us: int) -> datetime:
    return _EPOCH + timedelta(0, 0, us)
