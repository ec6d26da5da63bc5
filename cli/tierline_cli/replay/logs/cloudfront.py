"""CloudFront's standard log, whose columns are named by its #Fields line."""

import re
from collections.abc import Sequence

from tierline_cli.replay.logs.entries import MARGIN, Entries, blanks, capture
from tierline_cli.replay.logs.times import any_times, joined_times

HEADER = "#Fields:"

# For a log that has lost its header, as it does on its way through grep or tail.
_STANDARD_FIELDS = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) "
    "cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header "
    "cs-protocol cs-bytes time-taken x-forwarded-for"
)
_PATTERNS = {
    "date": r"(?P<date>[-\d]{10})",
    "time": r"(?P<hour>\d\d):(?P<rest>[\d:.]++)",
    "timestamp": r"(?P<seconds>[\d.]++)",
    "timestamp(ms)": r"(?P<millis>\d++)",
    "c-ip": r"(?P<address>[^\t]++)",
    "cs-method": r"(?P<method>[A-Za-z]++)",
    "cs-uri-stem": r"(?P<path>/[^\t]*+)",
    "x-forwarded-for": r"(?P<forwarded>[^\t]*+)",
}
_ENCODED_SPACE = re.compile(r"%(?:25)?20|\\x20")


class CloudFront:
    def __init__(self, wants_forwarded: bool, fields: str = _STANDARD_FIELDS) -> None:
        """Raises ValueError, with what is missing, if the fields do not describe a request."""
        names = fields.lower().split()
        missing = [name for name in ("c-ip", "cs-method", "cs-uri-stem") if name not in names]
        if not {"timestamp", "timestamp(ms)"} & set(names):
            missing += [name for name in ("date", "time") if name not in names]
        if missing:
            raise ValueError(", ".join(missing))
        wanted = {name: _PATTERNS[name] for name in names if name in _PATTERNS}
        if not wants_forwarded:
            wanted.pop("x-forwarded-for", None)
        last = max(map(names.index, wanted))
        columns = [wanted.pop(name, r"[^\t]*+") for name in names[: last + 1]]
        self._pattern = re.compile(MARGIN + "\t".join(columns), re.ASCII)

    def parse(self, lines: Sequence[str]) -> Entries:
        found = capture(self._pattern, lines)
        if epoch := found.get("millis") or found.get("seconds"):
            times = any_times(epoch)
        else:
            hours = map("T".join, zip(found["date"], found["hour"], strict=True))
            times = joined_times(hours, found["rest"])
        targets = list(map(target_of, found["method"], found["path"]))
        forwarded = list(map(forwarded_on, found.get("forwarded", ()), found["address"]))
        return Entries(times, targets, found["address"], blanks(lines), forwarded or blanks(lines))


def target_of(method: str, logged_path: str) -> str:
    return f"{method} {logged_path.replace('%25', '%')}"  # the log encodes "%" once more


def forwarded_on(received: str, viewer: str) -> str:
    """The header as it reaches the API, to which CloudFront is itself a proxy.

    CloudFront appends the viewer. API Gateway then appends the connection's address, which is
    not in this log, so the viewer stands in for that too.
    """
    if received in ("", "-"):
        return ""
    return f"{_ENCODED_SPACE.sub(' ', received)},{viewer},{viewer}"
