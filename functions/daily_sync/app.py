"""Every day: ask the providers what is paid, and mend what a missed webhook left wrong."""

from typing import Any

from tierline.lambdas.rollup import Context
from tierline.lambdas.sync import DailySync

sync = DailySync.from_settings()


def handler(_event: object, context: Context) -> dict[str, Any]:
    return sync.handle(context)
