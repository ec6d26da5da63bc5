"""Records as DynamoDB items, and back. The manual has the stored format."""

import json
import re
from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.recent import SPAN, Buckets, Recent, bucket_width
from tierline.counting.stored_keys import HISTORY, origin_of
from tierline.policy.rates import EXACT_UP_TO
from tierline.runtime.clock import SECOND, Expiry
from tierline.stores.base import FORMAT, Document, Record, check_format

Value = dict[str, Any]
Item = dict[str, Value]

NO_STAMP = -(10**15)  # fills the places that no request has reached yet
TRUE: Value = {"BOOL": True}

_WINDOW = re.compile(r"w([0-9]+)(_live|_[0-9]+)?")
_WRITE_IDS = tuple(f"t{place}" for place in range(32))
_NO_RECENT = Recent()
_OF_EVERY_ITEM = {"pk", "sk", "fmt", "rev", "expires"}
_RARE_FIGURES = ("drawn", "pending", "voided")  # absent while they are 0
_OF_A_COUNTER = {
    *_OF_EVERY_ITEM,
    *("used", "requests", "granted", "net", "plan_name", "plan_until", "carried", "sealed"),
    *("spec", "terms", "facts", *_RARE_FIGURES),
    *_WRITE_IDS,
    *(f"s{place}" for place in range(EXACT_UP_TO)),
}


def number(value: int) -> Value:
    return {"N": str(value)}


def text(value: str) -> Value:
    return {"S": value}


def key_of(key: str) -> Item:
    """A row of history is in a table of its own, by its book and then by its day."""
    if not key.startswith(HISTORY):
        return {"pk": text(key)}
    book, _, rest = key.removeprefix(HISTORY).partition("#")
    return {"pk": text(book), "sk": text(rest)}


def name_in(item: Item) -> str:
    name: str = item["pk"]["S"]
    return f"{HISTORY}{name}#{item['sk']['S']}" if "sk" in item else name


class BucketLayout:
    """The attributes that hold one large sliding limit's buckets.

    The counts sit in a ring, and `live` has a key for each bucket that the ring describes. A
    write has to add one to a count that is live and restart one that is left from an earlier lap,
    without reading either. `count - if_not_exists(live.<bucket>, count)` does both: the keys in
    `live` all map to -1, so it gives `count + 1` or 0. Hence a stored count is one too low.
    """

    def __init__(self, window: int, origin: int) -> None:
        self.latest = f"w{window // SECOND}"
        self.live = f"{self.latest}_live"
        self._first_bucket = origin // bucket_width(window)

    def count(self, bucket: int) -> str:
        return f"{self.latest}_{bucket % SPAN}"

    def live_key(self, bucket: int) -> str:
        return str(bucket - self._first_bucket)

    def live_from(self, bucket: int) -> Value:
        return {"M": {self.live_key(bucket + ahead): number(-1) for ahead in range(SPAN)}}


def counter_from(item: Mapping[str, Value] | None, origin: int = 0) -> Counter:
    if not item:
        return Counter()
    check_format(_integer(item, "fmt"))
    others = {name: _WINDOW.fullmatch(name) for name in item.keys() - _OF_A_COUNTER}
    windows = {int(match[1]) * SECOND for match in others.values() if match}
    has_recent = windows or "s0" in item or "spec" in item
    return Counter(
        used=_integer(item, "used"),
        requests=_integer(item, "requests"),
        granted=_integer(item, "granted"),
        plan=item.get("plan_name", {}).get("S"),
        terms_until=_integer(item, "plan_until"),
        extras=item.get("terms", {}).get("S"),
        recent=_recent_from(item, windows, origin) if has_recent else _NO_RECENT,
        carried="carried" in item,
        sealed="sealed" in item,
        write_ids=tuple([item[t]["S"] for t in _WRITE_IDS if t in item and item[t]["S"]]),
        revision=_integer(item, "rev"),
        drawn=_integer(item, "drawn"),
        pending=_integer(item, "pending"),
        voided=_integer(item, "voided"),
        facts=item["facts"]["S"] if "facts" in item else None,
        unknown={name: item[name] for name, is_window in others.items() if not is_window},
    )


def counter_item(key: CounterKey, counter: Counter) -> Item:
    item = _item(key.name, counter.revision, key.expiry) | {
        **counter.unknown,
        "used": number(counter.used),
        "requests": number(counter.requests),
        "granted": number(counter.granted),
        "net": number(counter.used - counter.granted),  # a condition cannot subtract
        "plan_until": number(counter.terms_until),
    }
    if counter.plan is not None:
        item["plan_name"] = text(counter.plan)
    if counter.extras is not None:
        item["terms"] = text(counter.extras)
    if counter.facts is not None:
        item["facts"] = text(counter.facts)
    if counter.recent.spec:
        item["spec"] = text(counter.recent.spec)
    item |= {name: number(n) for name in _RARE_FIGURES if (n := getattr(counter, name))}
    item |= {flag: TRUE for flag in ("carried", "sealed") if getattr(counter, flag)}
    item |= {f"t{place}": text(each) for place, each in enumerate(counter.write_ids)}
    for place, stamp in enumerate(counter.recent.stamps):
        item[f"s{place}"] = number(stamp - key.origin)
    for window, (first, counts) in counter.recent.buckets.items():
        layout = BucketLayout(window, key.origin)
        item |= {layout.latest: number(first), layout.live: layout.live_from(first)}
        for bucket, requests in enumerate(counts, first):
            item[layout.count(bucket)] = number(requests - 1)
    return item


def document_from(item: Mapping[str, Value] | None) -> Document:
    if not item:
        return Document()
    check_format(_integer(item, "fmt"))
    unknown = {name: item[name] for name in item.keys() - _OF_EVERY_ITEM - {"body", "touched"}}
    body = json.loads(item["body"]["S"])
    return Document(body, _integer(item, "rev"), unknown, _integer(item, "touched"))


def document_item(key: str, document: Document, expiry: Expiry | None) -> Item:
    body = json.dumps(document.body, separators=(",", ":"))
    return _item(key, document.revision, expiry) | {**document.unknown, "body": text(body)}


def record_from(item: Item) -> Record:
    name = name_in(item)
    value = document_from(item) if "body" in item else counter_from(item, origin_of(name))
    if value.unknown:
        from boto3.dynamodb.types import TypeDeserializer

        plain = json.dumps(TypeDeserializer().deserialize({"M": value.unknown}), default=_plain)
        value = value._replace(unknown=json.loads(plain))
    return Record(name, value, _integer(item, "expires") * SECOND or None)


def record_item(record: Record) -> Item:
    name, value, expires = record
    expiry = None if expires is None else Expiry(expires + SECOND - 1, 0)
    if value.unknown:
        from decimal import Decimal

        from boto3.dynamodb.types import TypeSerializer

        exact = json.loads(json.dumps(value.unknown), parse_float=Decimal)
        value = value._replace(unknown=TypeSerializer().serialize(exact)["M"])
    if isinstance(value, Counter):
        return counter_item(CounterKey(name, expiry, origin_of(name)), value)
    touched = {"touched": number(value.touched)} if value.touched else {}
    return document_item(name, value, expiry) | touched


def _plain(value: Any) -> Any:
    if isinstance(value, set):
        return list(value)
    return int(value) if value == int(value) else float(value)


def _item(key: str, revision: int, expiry: Expiry | None) -> Item:
    item = key_of(key) | {"fmt": number(FORMAT), "rev": number(revision)}
    return item if expiry is None else item | {"expires": number(expiry.at // SECOND)}


def _recent_from(item: Mapping[str, Value], windows: set[int], origin: int) -> Recent:
    stamps = (int(value["N"]) for value in _series(item, "s"))
    buckets = {}
    for window in windows:
        layout = BucketLayout(window, origin)
        first = _integer(item, layout.latest)
        counts = (_integer(item, layout.count(first + ahead)) + 1 for ahead in range(SPAN))
        buckets[window] = Buckets(first, tuple(counts))
    spec = item.get("spec", {}).get("S", "")
    return Recent(tuple(stamp + origin for stamp in stamps if stamp != NO_STAMP), buckets, spec)


def _series(item: Mapping[str, Value], prefix: str) -> list[Value]:
    names = takewhile(item.__contains__, (f"{prefix}{place}" for place in count()))
    return [item[name] for name in names]


def _integer(item: Mapping[str, Value], name: str) -> int:
    return int(item[name]["N"]) if name in item else 0
