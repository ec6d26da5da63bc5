"""Sending a call to DynamoDB, and what its errors mean."""

from typing import Any

from tierline.errors import (
    CallerTooFast,
    NoSuchTable,
    StoreBusy,
    StoreContended,
    StoreError,
    StoreUnavailable,
)
from tierline.runtime import aws

_BUSY = {
    "ProvisionedThroughputExceeded",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingError",
    "ThrottlingException",
    "TransactionInProgressException",
}
_CONTENDED = {"TransactionConflict", "TransactionConflictException"}


class ConditionFailed(Exception):
    """A condition did not hold. That is an answer, not a fault."""

    def __init__(self, response: dict[str, Any]) -> None:
        self.response = response


class TableClient:
    def __init__(self, table: str, timeout: float) -> None:
        self._table = table
        self._client = aws.connect("dynamodb", timeout)

    def send(self, operation: str, **parameters: Any) -> dict[str, Any]:
        try:
            return self._client.call(operation, parameters)
        except aws.AwsError as error:
            raise self._meaning_of(error, parameters) from error

    def _meaning_of(self, error: aws.AwsError, parameters: dict[str, Any]) -> Exception:
        reasons = error.response.get("CancellationReasons", [])
        codes = {error.code, *(reason.get("Code") for reason in reasons)}
        if codes & {"ConditionalCheckFailed", "ConditionalCheckFailedException"}:
            return ConditionFailed(error.response)
        if "ResourceNotFoundException" in codes:
            table = parameters.get("TableName") or min(
                parameters.get("RequestItems", [self._table])
            )
            return NoSuchTable(
                f"There is no table {table} in {self._client.region}. "
                "Check TIERLINE_STORE and the region, or run `tierline table create`."
            )
        message = f"A call to DynamoDB failed: {error}"
        if codes & _BUSY:
            return CallerTooFast(message) if _is_hot_key(error.response) else StoreBusy(message)
        if codes & _CONTENDED:
            return StoreContended(message)
        is_theirs = isinstance(error, aws.AwsUnavailable)
        return StoreUnavailable(message) if is_theirs else StoreError(message)


def _is_hot_key(response: dict[str, Any]) -> bool:
    """Any other cause of throttling is the whole table's, or the account's."""
    causes = response.get("ThrottlingReasons") or response.get("throttlingReasons") or ()
    return any(each.get("reason", "").endswith("KeyRangeThroughputExceeded") for each in causes)
