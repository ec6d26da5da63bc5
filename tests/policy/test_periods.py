from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import Clock
from tierline.policy.periods import Calendar
from tierline.runtime.clock import HOUR


@pytest.mark.parametrize(
    ("zone", "kind", "moment", "label", "hours"),
    [
        ("America/Sao_Paulo", "day", "2030-01-15T02:59:59Z", "2030-01-14", 24),
        ("America/New_York", "day", "2030-03-10T12:00:00Z", "2030-03-10", 23),
        ("America/New_York", "day", "2030-11-03T12:00:00Z", "2030-11-03", 25),
        ("America/Sao_Paulo", "day", "2018-11-04T12:00:00Z", "2018-11-04", 23),  # no 00:00
        ("UTC", "month", "2028-02-29T23:59:59Z", "2028-02", 29 * 24),
        ("Asia/Tokyo", "month", "2029-12-31T15:00:00Z", "2030-01", 31 * 24),
    ],
)
def test_periods_follow_the_zone(zone, kind, moment, label, hours):
    period = Calendar(ZoneInfo(zone)).period_at(kind, Clock(moment).now)
    assert (period.label, period.end - period.start) == (label, hours * HOUR)


@given(
    st.sampled_from(["UTC", "America/Santiago", "America/Havana", "Australia/Lord_Howe"]),
    st.sampled_from(["day", "month"]),
    st.integers(1_700_000_000_000, 2_000_000_000_000),
)
def test_periods_leave_no_gap(zone, kind, now):
    calendar = Calendar(ZoneInfo(zone))
    period = calendar.period_at(kind, now)
    assert period.start <= now < period.end
    assert calendar.period_at(kind, period.end).start == period.end
    assert calendar.period_at(kind, period.end - 1) == period


def test_a_fixed_hour_follows_a_half_hour_zone():
    window = Calendar(ZoneInfo("Asia/Kolkata")).window_at(HOUR, Clock("2030-01-15T12:10Z").now)
    assert window.end == Clock("2030-01-15T12:30Z").now
