"""The store's work, as calls to DynamoDB."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Adjust, Replace, Spend
from tierline.stores.base import Document, Record, Save, Step, Written
from tierline.stores.dynamodb import expressions, items
from tierline.stores.dynamodb.client import Refused, TableClient

_PAGE = 1000  # items; a full 1 MB page from each segment would set the rollup's memory
_BATCH = 25
_SHOW_ON_FAILURE = {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}


class DynamoDBStore:
    joins_writes = False  # transactions on one item cancel each other, and are billed twice
    may_serve_a_stack = True

    def __init__(self, table: str, timeout: float) -> None:
        self._table = table
        self._send = TableClient(table, timeout).send

    def write(self, writes: Sequence[Step]) -> Written:
        return self._write_one(writes[0]) if len(writes) == 1 else self._transact(writes)

    def read(self, key: CounterKey) -> Counter:
        return items.counter_from(self._get(key.name), key.origin)

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[list[tuple[str, Counter]]]:
        figures = "pk,fmt,used,requests,granted,plan_name,plan_until,terms"
        share = {"Segment": segment, "TotalSegments": segments}
        for page in self._pages(prefixes, ProjectionExpression=figures, **share):
            yield [(item["pk"]["S"], items.counter_from(item)) for item in page]

    def load(self, key: str) -> Document:
        return items.document_from(self._get(key))

    def touch(self, key: str, now: int) -> Document:
        parameters = expressions.touch_parameters(key, now)
        try:
            after = self._call("update_item", ReturnValues="ALL_NEW", **parameters)
        except Refused:
            return Document()
        return items.document_from(after["Attributes"])

    def delete(self, key: str) -> None:
        self._call("delete_item", Key=items.key_of(key))

    def records(self, prefixes: Sequence[str], now: int) -> Iterator[list[Record]]:
        for page in self._pages(prefixes, ConsistentRead=True):
            yield list(map(items.record_from, page))

    def restore(self, records: Sequence[Record], now: int) -> None:
        latest = {record.name: record for record in records}  # a batch may not name one twice
        puts = [{"PutRequest": {"Item": items.record_item(each)}} for each in latest.values()]
        while puts:
            batch, puts = puts[:_BATCH], puts[_BATCH:]
            reply = self._send("batch_write_item", RequestItems={self._table: batch})
            puts += reply.get("UnprocessedItems", {}).get(self._table, ())

    def why_it_may_forget(self) -> str:
        return ""

    def persist(self) -> None:
        pass

    def _pages(self, prefixes: Sequence[str], **parameters: Any) -> Iterator[list[items.Item]]:
        if "" not in prefixes:
            values = {f":p{number}": items.text(prefix) for number, prefix in enumerate(prefixes)}
            parameters["FilterExpression"] = " OR ".join(f"begins_with(pk,{v})" for v in values)
            parameters["ExpressionAttributeValues"] = values
        while True:
            page = self._call("scan", Limit=_PAGE, **parameters)
            yield page["Items"]
            if "LastEvaluatedKey" not in page:
                return
            parameters["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _write_one(self, write: Step) -> Written:
        try:
            if isinstance(write, Save | Replace):
                self._call("put_item", **_parameters(write))
                return Written(True, _replaced([write]))
            after = self._call("update_item", ReturnValues="ALL_NEW", **_parameters(write))
        except Refused as refusal:
            return Written(False, _counters([(write, refusal.response.get("Item"))]))
        return Written(True, _counters([(write, after["Attributes"])]))

    def _transact(self, writes: Sequence[Step]) -> Written:
        table = {"TableName": self._table}
        steps = [
            {"Put" if isinstance(write, Save | Replace) else "Update": _parameters(write) | table}
            for write in writes
        ]
        try:
            self._send("transact_write_items", TransactItems=steps)
        except Refused as refusal:
            reasons = zip(writes, refusal.response["CancellationReasons"], strict=True)
            return Written(False, _counters((w, r["Item"]) for w, r in reasons if "Item" in r))
        return Written(True, _replaced(writes))

    def _get(self, key: str) -> items.Item | None:
        return self._call("get_item", Key=items.key_of(key), ConsistentRead=True).get("Item")

    def _call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        return self._send(operation, TableName=self._table, **parameters)


def _counters(shown: Iterable[tuple[Step, items.Item | None]]) -> dict[str, Counter]:
    return {
        write.key.name: items.counter_from(item, write.key.origin)
        for write, item in shown
        if not isinstance(write, Save)
    }


def _replaced(writes: Sequence[Step]) -> dict[str, Counter]:
    return {write.key.name: write.counter for write in writes if isinstance(write, Replace)}


def _parameters(write: Step) -> expressions.Parameters:
    if isinstance(write, Save):
        item = items.document_item(*write)
        return {"Item": item} | expressions.revision_condition(write.document.revision)
    if isinstance(write, Spend):
        return expressions.spend_parameters(write) | _SHOW_ON_FAILURE
    if isinstance(write, Adjust):
        return expressions.adjust_parameters(write) | _SHOW_ON_FAILURE
    item = items.counter_item(write.key, write.counter)
    return (
        {"Item": item} | expressions.revision_condition(write.counter.revision) | _SHOW_ON_FAILURE
    )
