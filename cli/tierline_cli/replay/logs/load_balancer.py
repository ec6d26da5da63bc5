"""The access log of an Application Buckets Balancer."""

import re
from collections.abc import Sequence
from operator import add

from tierline_cli.replay.logs.entries import MARGIN, Entries, blanks, capture
from tierline_cli.replay.logs.times import iso_times
from tierline_cli.replay.memo import Memo

_LINE = re.compile(
    MARGIN + r"\w++ (?P<hour>[-\d]{10}T\d\d):(?P<rest>\d\d:\d\d)\.(?P<millis>\d\d\d)\d*+Z [^ ]++ "
    r'(?P<address>[^ ]+):\d++ [^"]*+"(?P<method>[A-Za-z]++ )\w++://[^/]*+(?P<path>/[^ ?]*+).*?" "',
    re.ASCII,
)
_MILLIS = Memo[str, int](lambda digits: int(digits or 0))


class LoadBalancer:
    def parse(self, lines: Sequence[str]) -> Entries:
        found = capture(_LINE, lines)
        seconds = iso_times(found["hour"], found["rest"])
        return Entries(
            list(map(add, seconds, _MILLIS.each(found["millis"]))),
            list(map(add, found["method"], found["path"])),
            found["address"],
            blanks(lines),
            blanks(lines),
        )
