import random
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import Clock
from tierline.policy.periods import Calendar
from tierline.runtime.clock import DAY, HOUR, MINUTE, SECOND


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


@pytest.mark.parametrize(
    ("zone", "length", "start", "end"),
    [
        ("Europe/Berlin", 12 * HOUR, "2030-03-31T00:00+01:00", "2030-03-31T12:00+02:00"),
        ("Europe/Berlin", 12 * HOUR, "2030-10-27T00:00+02:00", "2030-10-27T12:00+01:00"),
        ("Europe/Berlin", 2 * HOUR, "2030-10-27T02:00+02:00", "2030-10-27T04:00+01:00"),
        ("Europe/Berlin", MINUTE, "2030-10-27T02:59+02:00", "2030-10-27T02:00+01:00"),
        ("Europe/Berlin", 7 * DAY, "2030-03-28T00:00+01:00", "2030-04-04T00:00+02:00"),
        ("America/Havana", 12 * HOUR, "2030-11-03T00:00-04:00", "2030-11-03T12:00-05:00"),
        ("America/Santiago", 12 * HOUR, "2030-09-07T12:00-04:00", "2030-09-08T01:00-03:00"),
        ("Australia/Lord_Howe", HOUR, "2030-04-07T01:00+11:00", "2030-04-07T02:00+10:30"),
    ],
)
def test_a_fixed_window_lasts_through_a_change_of_the_clocks(zone, length, start, end):
    start, end = Clock(start).now, Clock(end).now
    for now in (start, end - 1):
        window = Calendar(ZoneInfo(zone)).window_at(length, now)
        assert (window.start, window.end) == (start, end)


def offset_at(zone, now):
    return datetime.fromtimestamp(now // SECOND, zone).utcoffset().total_seconds() * SECOND


@cache
def changes_in_2025(zone):
    first = Clock("2025-01-01T00:00Z").now
    hours = range(first, first + 365 * DAY, HOUR)
    return [hour for hour in hours if offset_at(zone, hour) != offset_at(zone, hour - HOUR)]


@pytest.mark.parametrize(
    "zone",
    [
        *("Europe/Berlin", "Europe/Dublin", "Atlantic/Azores", "Australia/Lord_Howe"),
        *("America/Havana", "America/Santiago", "America/St_Johns", "Pacific/Chatham"),
        *("Antarctica/Troll", "Africa/Casablanca"),
    ],
)
def test_fixed_windows_tile_time_and_keep_to_the_clock(zone):
    zone, rng = ZoneInfo(zone), random.Random(zone)
    assert len(changes_in_2025(zone)) == 2
    for _ in range(150):
        unit, most = rng.choice([(MINUTE, 180), (HOUR, 23), (HOUR, 744), (SECOND, 9000)])
        length = unit * rng.randint(1, most)
        change = rng.choice(changes_in_2025(zone))
        now = change - rng.choice([0, 30 * MINUTE]) - 4 * length
        window = Calendar(zone).window_at(length, now)
        for _ in range(8):
            start, end = window.start, window.end
            assert length / 2 < end - start <= length * 3 / 2
            for now in (start, rng.randrange(start, end), end - 1):
                assert Calendar(zone).window_at(length, now) == window
            if length != DAY and offset_at(zone, start - 2 * HOUR) == offset_at(zone, now):
                stored = int(now - (now + offset_at(zone, now)) % length)
                assert window.label == f"{stored // SECOND}+{length // SECOND}"
            window = Calendar(zone).window_at(length, end)
            assert window.start == end
