"""Structured logs, and metrics in CloudWatch's embedded format, which needs no call."""

import json
import logging
import os
from collections.abc import Mapping
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.metrics.functions import is_metrics_disabled

NAMESPACE = "tierline"


class Telemetry:
    """Every metric has the dimension `service`, which the template sets to the stack's name."""

    def __init__(self) -> None:
        self._service = os.environ.get("POWERTOOLS_SERVICE_NAME") or NAMESPACE
        self.logger = Logger(service=self._service)
        library = logging.getLogger("tierline")
        library.handlers = [self.logger.registered_handler]
        library.propagate = False

    def metrics(self, counts: Mapping[str, float], **dimensions: str) -> EphemeralMetrics:
        metrics = EphemeralMetrics(namespace=NAMESPACE, service=self._service)
        for name, value in dimensions.items():
            metrics.add_dimension(name, value)
        for name, count in counts.items():
            metrics.add_metric(name, MetricUnit.Count, count)
        return metrics

    def emit(self, *sets: EphemeralMetrics) -> None:
        """One line for all sets, as logs are billed by the byte. Their dimensions must agree."""
        if is_metrics_disabled():
            return
        record: dict[str, Any] = {}
        definitions = []
        for metrics in sets:
            record |= metrics.serialize_metric_set()
            definitions += record["_aws"]["CloudWatchMetrics"]
        record["_aws"]["CloudWatchMetrics"] = definitions
        for metric in (each["Name"] for spec in definitions for each in spec["Metrics"]):
            (record[metric],) = record[metric]  # Logs Insights would name a list's item `Denied.0`
        print(json.dumps(record, separators=(",", ":")))
