"""The times that hosted services send."""

import pytest

from ftsweep.backends.hosted.json_fields import nanoseconds

NOON = 1_704_110_400 * 10**9  # 2024-01-01T12:00:00Z


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-01T12:00:00Z", NOON),
        ("2024-01-01t12:00:00.5z", NOON + 500_000_000),
        ("2024-01-01 13:30:00+01:30", NOON),
        ("2024-01-01T12:00:00.999999999Z", NOON + 999_999_999),  # stored cursors hold each digit
        ("2024-01-01T04:00:00.0000000019-08:00", NOON + 1),
        ("0001-01-01T00:00:00Z", None),
        ("0001-01-01T00:00:00+01:00", None),
        ("1970-01-01T00:00:00Z", None),
        ("2024-01-01T12:00:00", None),
        ("20240101", None),  # the first word of a log line that has no time
        ("2024-13-01T12:00:00Z", None),
        (20240101, None),
    ],
)
def test_rfc_3339_is_read_exactly_and_nothing_else_is(text, expected):
    assert nanoseconds(text) == expected
