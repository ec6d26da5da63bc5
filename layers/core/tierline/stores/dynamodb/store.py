"""The calls to DynamoDB, and what its errors mean."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from botocore import exceptions as sdk

from tierline.counting.counter import Counter, CounterKey
from tierline.counting.writes import Adjust, Replace, Spend
from tierline.errors import SettingsError, StoreBusy, StoreContended, StoreError, StoreUnavailable
from tierline.runtime import aws
from tierline.stores.base import Document, Save, Step, Written
from tierline.stores.dynamodb import expressions, items

_BUSY = {
    "ProvisionedThroughputExceeded",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingError",
    "ThrottlingException",
    "TransactionInProgressException",
}
_CONTENDED = {"TransactionConflict", "TransactionConflictException"}
_NOT_ANSWERING = (sdk.ConnectionError, sdk.HTTPClientError, sdk.ChecksumError)
_PAGE = 1000  # items; a full 1 MB page from each segment would set the rollup's memory
_SHOW_ON_FAILURE = {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}


class _Refused(Exception):
    """A condition did not hold. That is an answer, not a fault."""

    def __init__(self, response: dict[str, Any]) -> None:
        self.response = response


class DynamoDBStore:
    def __init__(self, table: str, timeout: float) -> None:
        self._table = table
        try:
            self._client = aws.client("dynamodb", timeout)
        except sdk.NoRegionError:
            raise SettingsError("Set AWS_DEFAULT_REGION to the table's region.") from None
        except (sdk.BotoCoreError, ValueError) as error:
            raise SettingsError(f"The AWS settings are wrong: {error}") from None
        self._client.meta.events.register("before-parse.dynamodb.*", _take_json_as_it_is)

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
            "ProjectionExpression": "pk,fmt,used,requests,granted,plan_name,terms",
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
        except _Refused:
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
        except _Refused as refusal:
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
        except _Refused as refusal:
            reasons = zip(writes, refusal.response["CancellationReasons"], strict=True)
            return Written(False, _counters((w, r["Item"]) for w, r in reasons if "Item" in r))
        return Written(True, _replaced(writes))

    def _get(self, key: str) -> items.Item | None:
        return self._call("get_item", Key=items.key_of(key), ConsistentRead=True).get("Item")

    def _call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        return self._send(operation, TableName=self._table, **parameters)

    def _send(self, operation: str, **parameters: Any) -> dict[str, Any]:
        try:
            answer: dict[str, Any] = getattr(self._client, operation)(**parameters)
        except sdk.ClientError as error:
            raise self._meaning_of(error) from error
        except _NOT_ANSWERING as error:
            raise StoreUnavailable(f"DynamoDB did not answer: {error}") from error
        except sdk.BotoCoreError as error:
            raise StoreError(f"DynamoDB could not be called: {error}") from error
        return answer

    def _meaning_of(self, error: Any) -> Exception:
        response = error.response
        codes = {reason.get("Code") for reason in response.get("CancellationReasons", [])}
        codes.add(response.get("Error", {}).get("Code"))
        if codes & {"ConditionalCheckFailed", "ConditionalCheckFailedException"}:
            return _Refused(response)
        if codes & _BUSY:
            return StoreBusy(str(error))
        if codes & _CONTENDED:
            return StoreContended(str(error))
        if "ResourceNotFoundException" in codes:
            return StoreError(
                f"There is no table {self._table} in {self._client.meta.region_name}. "
                "Check TIERLINE_STORE and the region, or run `tierline table create`."
            )
        is_theirs = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500) >= 500
        return StoreUnavailable(str(error)) if is_theirs else StoreError(str(error))


def _take_json_as_it_is(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object
) -> None:
    """botocore would copy each attribute by its schema: a tenth of a call, and a no-op for ours."""
    if response_dict["status_code"] == 200:
        try:
            customized_response_dict.update(json.loads(response_dict["body"]))
        except ValueError:
            raise StoreUnavailable("DynamoDB's answer was cut short or garbled") from None
        response_dict["body"] = b"{}"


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
