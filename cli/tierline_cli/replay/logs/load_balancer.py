"""The access log of an Application Load Balancer."""

import re
from collections.abc import Sequence
from operator import add

from tierline_cli.replay.logs.entries import MARGIN, Entries, blanks, capture
from tierline_cli.replay.logs.times import joined_times

_LINE = re.compile(
    MARGIN + r"\w++ (?P<hour>[-\d]{10}T\d\d):(?P<rest>\d\d:\d\d)\.(?P<millis>\d\d\d)\d*+Z [^ ]++ "
    r'(?P<address>[^ ]+):\d++ [^"]*+"(?P<method>[A-Za-z]++ )\w++://[^/]*+(?P<path>/[^ ?]*+).*?" "',
    re.ASCII,
)


class LoadBalancer:
    def parse(self, lines: Sequence[str]) -> Entries:
        found = capture(_LINE, lines)
        seconds = joined_times(found["hour"], found["rest"])
        return Entries(
            [at + int(part or 0) for at, part in zip(seconds, found["millis"], strict=True)],
            list(map(add, found["method"], found["path"])),
            found["address"],
            blanks(lines),
            blanks(lines),
        )
