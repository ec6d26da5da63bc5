"""Creating the tables as the template defines them."""

import logging
from contextlib import suppress
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from tierline.errors import StoreError
from tierline.runtime.aws import sdk
from tierline.stores.dynamodb.store import HISTORY_SUFFIX
from tierline_cli import project
from tierline_cli.template import Template

_TIMEOUT = 20.0


def create_table(name: str) -> bool:
    """False if both were there already. A run that was cut short is finished by the next."""
    template = Template(project.shipped() / project.TEMPLATE)
    tables = template.resources("AWS::DynamoDB::Table")
    try:
        client = sdk.client("dynamodb", _TIMEOUT)
        is_new = _create(client, name, tables["Table"])
        return _create(client, name + HISTORY_SUFFIX, tables["HistoryTable"]) or is_new
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"The table {name} could not be created: {error}") from error


def _create(client: Any, name: str, table: dict[str, Any]) -> bool:
    expiry = table.pop("TimeToLiveSpecification")
    backups = table.pop("PointInTimeRecoverySpecification")
    is_new = False
    with suppress(client.exceptions.ResourceInUseException):
        client.create_table(**table | {"TableName": name})
        is_new = True
    client.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 2})
    if client.describe_table(TableName=name)["Table"]["KeySchema"] != table["KeySchema"]:
        raise StoreError(f"The table {name} exists with other keys. Choose another name.")

    current = client.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
    if current["TimeToLiveStatus"] == "DISABLED":
        client.update_time_to_live(TableName=name, TimeToLiveSpecification=expiry)
    try:
        client.update_continuous_backups(TableName=name, PointInTimeRecoverySpecification=backups)
    except ClientError as error:  # a new table may not be ready, and emulators may lack it
        logging.getLogger("tierline").warning(
            "Backups are not on yet; run this again in a minute. %s", error
        )
    return is_new
