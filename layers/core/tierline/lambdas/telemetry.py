"""Structured logs, and metrics in CloudWatch's embedded format, which needs no call."""

import json
import logging
import os
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from tierline.reporting.metric_names import NAMESPACE
from tierline.runtime.clock import millis

if TYPE_CHECKING:
    from aws_lambda_powertools import Logger


_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_UNITS = {"Latency": "Milliseconds"}  # any other metric is a count
_TRUE = ("1", "y", "yes", "t", "true", "on")  # as Powertools reads its settings


class Metrics(NamedTuple):
    values: Mapping[str, float]
    dimensions: Mapping[str, str]


class Telemetry:
    """Every metric has the dimension `service`, which the template sets to the stack's name."""

    def __init__(self, takes_the_log: bool = True) -> None:
        self._service = os.environ.get("POWERTOOLS_SERVICE_NAME") or NAMESPACE
        is_off = os.environ.get("POWERTOOLS_METRICS_DISABLED", os.environ.get("POWERTOOLS_DEV", ""))
        self._emits = is_off.lower() not in _TRUE
        if takes_the_log:
            library = logging.getLogger("tierline")
            library.handlers = [_Forwarder(lambda: self.logger.registered_handler)]
            library.propagate = False

    @cached_property
    def logger(self) -> "Logger":
        """Loaded for the first line, because an allowed request logs none."""
        from aws_lambda_powertools import Logger

        # Under the service's bare name it could be the library's logger, or an app's own.
        logger = Logger(service=f"{NAMESPACE}-{self._service}")
        logger.append_keys(service=self._service)
        return logger

    def metrics(self, values: Mapping[str, float], **dimensions: str) -> Metrics:
        return Metrics(values, dimensions | {"service": self._service})

    def emit(self, *sets: Metrics) -> None:
        """One line for all sets, as logs are billed by the byte. Their dimensions must agree."""
        if not self._emits:
            return
        about = {"Timestamp": millis(time.time()), "CloudWatchMetrics": [*map(_definition, sets)]}
        record: dict[str, Any] = {"_aws": about}
        for values, dimensions in sets:
            record |= {**dimensions, **values}
        print(_compact(record))


def _definition(metrics: Metrics) -> dict[str, Any]:
    return {
        "Namespace": NAMESPACE,
        "Dimensions": [list(metrics.dimensions)],
        "Metrics": [{"Name": name, "Unit": _UNITS.get(name, "Count")} for name in metrics.values],
    }


class _Forwarder(logging.Handler):
    """Stands in for a handler until that is needed."""

    def __init__(self, handler: Callable[[], logging.Handler]) -> None:
        super().__init__()
        self._handler = handler

    def emit(self, record: logging.LogRecord) -> None:
        self._handler().handle(record)
