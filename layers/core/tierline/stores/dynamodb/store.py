"""The store's work, as calls to DynamoDB."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Any

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.stored_keys import HISTORY
from tierline.counting.writes import Adjust, Replace, Spend
from tierline.errors import NoSuchTable
from tierline.runtime.retries import NO_RETRIES, Retries
from tierline.stores import mentions
from tierline.stores.base import Counters, Document, Record, Save, Step, Written, name_of
from tierline.stores.dynamodb import expressions, items
from tierline.stores.dynamodb.client import ConditionFailed, TableClient

HISTORY_SUFFIX = "-history"  # of its table, which is apart so that no scan of the counters reads it

_PAGE = 1000  # items; a full 1 MB page from each segment would set the rollup's memory
_BATCH = 25
_SHOW_ON_FAILURE = {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}


class DynamoDBStore:
    joins_writes = False  # transactions on one item cancel each other, and are billed twice
    may_serve_a_stack = True

    def __init__(self, table: str, timeout: float) -> None:
        self._table, self._history_table = table, table + HISTORY_SUFFIX
        self._send = TableClient(table, timeout).send

    def write(self, writes: Sequence[Step]) -> Written:
        return self._write_one(writes[0]) if len(writes) == 1 else self._transact(writes)

    def read(self, key: CounterKey) -> Counter:
        return items.counter_from(self._get(key.name), key.origin)

    def scan(
        self, prefixes: Sequence[str], segment: int = 0, segments: int = 1
    ) -> Iterator[Counters]:
        figures = "pk,fmt,used,requests,granted,plan_name,plan_until,terms"
        share = {"Segment": segment, "TotalSegments": segments}
        for page in self._starting_with(
            prefixes, self._table, ProjectionExpression=figures, **share
        ):
            yield [(item["pk"]["S"], items.counter_from(item)) for item in page]

    def load(self, key: str) -> Document:
        return items.document_from(self._get(key))

    def touch(self, key: str, now: int) -> Document:
        parameters = expressions.touch_parameters(key, now)
        try:
            after = self._call("update_item", key, ReturnValues="ALL_NEW", **parameters)
        except ConditionFailed:
            return Document()
        return items.document_from(after["Attributes"])

    def delete(self, key: str) -> None:
        self._call("delete_item", key, Key=items.key_of(key))

    def records(
        self, prefixes: Sequence[str], now: int, retries: Retries = NO_RETRIES
    ) -> Iterator[list[Record]]:
        books = [p.removeprefix(HISTORY) for p in prefixes if not p or p.startswith(HISTORY)]
        others = [prefix for prefix in prefixes if not prefix.startswith(HISTORY)]
        for page in self._starting_with(others, self._table, retries, ConsistentRead=True):
            yield list(map(items.record_from, page))
        with suppress(NoSuchTable):  # release 1.1 made none
            for page in self._starting_with(
                books, self._history_table, retries, ConsistentRead=True
            ):
                yield list(map(items.record_from, page))

    def restore(self, records: Sequence[Record], now: int) -> None:
        latest = {record.name: record for record in records}  # a batch may not name one twice
        for table in (self._table, self._history_table):
            ours = (each for name, each in latest.items() if self._table_of(name) == table)
            puts = [{"PutRequest": {"Item": items.record_item(each)}} for each in ours]
            while puts:
                batch, puts = puts[:_BATCH], puts[_BATCH:]
                reply = self._send("batch_write_item", RequestItems={table: batch})
                puts += reply.get("UnprocessedItems", {}).get(table, ())

    def history(self, book: str | None, first: date, last: date) -> Iterator[Counters]:
        days = "sk BETWEEN :first AND :last"
        values = {":first": items.text(f"{first}#"), ":last": items.text(f"{last}$")}  # $ follows #
        if book:
            values[":book"] = items.text(book)
        condition = {"KeyConditionExpression": f"pk=:book AND {days}"}
        for page in self._pages(
            "query" if book else "scan",
            TableName=self._history_table,
            ExpressionAttributeValues=values,
            ConsistentRead=True,
            **(condition if book else {"FilterExpression": days}),
        ):
            yield [(items.name_in(item), items.counter_from(item)) for item in page]

    def mentioning(self, accounts: Collection[str], now: int) -> Iterator[list[Record]]:
        return mentions.mentioning(accounts, self.records(mentions.PREFIXES, now))

    def why_it_may_forget(self) -> str:
        return ""

    def persist(self) -> None:
        pass

    def scrub(self) -> None:
        pass

    def _starting_with(
        self,
        prefixes: Sequence[str],
        table: str,
        retries: Retries = NO_RETRIES,
        /,
        **parameters: Any,
    ) -> Iterable[list[items.Item]]:
        if "" not in prefixes:
            values = {f":p{number}": items.text(prefix) for number, prefix in enumerate(prefixes)}
            parameters["FilterExpression"] = " OR ".join(f"begins_with(pk,{v})" for v in values)
            parameters["ExpressionAttributeValues"] = values
        return self._pages("scan", retries, TableName=table, **parameters) if prefixes else ()

    def _pages(
        self, operation: str, retries: Retries = NO_RETRIES, /, **parameters: Any
    ) -> Iterator[list[items.Item]]:
        while True:
            page = retries.run(partial(self._send, operation, Limit=_PAGE, **parameters))
            yield page["Items"]
            if "LastEvaluatedKey" not in page:
                return
            parameters["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _write_one(self, write: Step) -> Written:
        name = name_of(write)
        try:
            if isinstance(write, Save | Replace):
                self._call("put_item", name, **_parameters(write))
                return Written(True, _replaced([write]))
            after = self._call("update_item", name, ReturnValues="ALL_NEW", **_parameters(write))
        except ConditionFailed as refusal:
            return Written(False, _counters([(write, refusal.response.get("Item"))]))
        return Written(True, _counters([(write, after["Attributes"])]))

    def _transact(self, writes: Sequence[Step]) -> Written:
        steps = []
        for write in writes:
            parameters = _parameters(write) | {"TableName": self._table_of(name_of(write))}
            steps.append({"Put" if isinstance(write, Save | Replace) else "Update": parameters})
        try:
            self._send("transact_write_items", TransactItems=steps)
        except ConditionFailed as refusal:
            reasons = zip(writes, refusal.response["CancellationReasons"], strict=True)
            return Written(False, _counters((w, r["Item"]) for w, r in reasons if "Item" in r))
        return Written(True, _replaced(writes))

    def _get(self, key: str) -> items.Item | None:
        return self._call("get_item", key, Key=items.key_of(key), ConsistentRead=True).get("Item")

    def _call(self, operation: str, name: str, **parameters: Any) -> dict[str, Any]:
        return self._send(operation, TableName=self._table_of(name), **parameters)

    def _table_of(self, name: str) -> str:
        return self._history_table if name.startswith(HISTORY) else self._table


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
