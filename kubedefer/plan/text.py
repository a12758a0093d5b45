"""Times and users' text, as they are stored."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# The bytes that these take in the API server's JSON.
_ESCAPED = dict.fromkeys('"\\\n\t', 2) | dict.fromkeys("<>&\u2028\u2029", 6)


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey. Lines and tabs stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def head(text: str, size: int) -> str:
    """The printable start of the text that takes at most `size` bytes in a stored object."""
    text = printable(text[:size])
    return text[: _fitting(text, size)]


def tail(text: str, size: int) -> str:
    """The same of its end."""
    text = printable(text[-size:])
    return text[len(text) - _fitting(text[::-1], size) :]


def _fitting(text: str, size: int) -> int:
    totals = accumulate(_ESCAPED.get(each) or len(each.encode()) for each in text)
    return bisect_right(list(totals), size)


def listed(names: Sequence[object], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def format_time(seconds: float, *, precise: bool = True) -> str:
    """RFC 3339, to the millisecond; or to the second, as Kubernetes' own fields are."""
    text = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds" if precise else "seconds")
    return text.replace("+00:00", "Z")


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
