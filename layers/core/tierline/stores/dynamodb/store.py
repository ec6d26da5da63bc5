"""The store's work, as calls to DynamoDB."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Adjust, Replace, Spend
from tierline.stores.base import Document, Save, Step, Written
from tierline.stores.dynamodb import expressions, items
from tierline.stores.dynamodb.client import Refused, TableClient

_PAGE = 1000  # items; a full 1 MB page from each segment would set the rollup's memory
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
        values = {f":p{number}": items.text(prefix) for number, prefix in enumerate(prefixes)}
        parameters = {
            "FilterExpression": " OR ".join(f"begins_with(pk,{name})" for name in values),
            "ExpressionAttributeValues": values,
            "ProjectionExpression": "pk,fmt,used,requests,granted,plan_name,plan_until,terms",
            "Limit": _PAGE,
            "Segment": segment,
            "TotalSegments": segments,
        }
        while True:
            page = self._call("scan", **parameters)
            yield [(item["pk"]["S"], items.counter_from(item)) for item in page["Items"]]
            if "LastEvaluatedKey" not in page:
                return
            parameters["ExclusiveStartKey"] = page["LastEvaluatedKey"]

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
