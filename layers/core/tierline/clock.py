"""Times in milliseconds, for an owner's own payment provider."""

from tierline.runtime.clock import DAY, HOUR, MINUTE, SECOND, millis, parse_time

__all__ = ["DAY", "HOUR", "MINUTE", "SECOND", "millis", "parse_time"]
