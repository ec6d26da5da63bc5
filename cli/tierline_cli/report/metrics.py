"""The 429s of a stack's functions, which count them in CloudWatch and not in the store."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from tierline.policy import Policy
from tierline.policy.periods import Period
from tierline.reporting import metric_names
from tierline.reporting.denials import UNKNOWN, Denials
from tierline.reporting.report import Report
from tierline.runtime.aws import sdk
from tierline.runtime.clock import HOUR, SECOND
from tierline_cli.output import warn

_TIMEOUT = 20.0  # seconds for a call


def with_denials_of(stack: str, report: Report, policy: Policy) -> Report:
    """If the metrics cannot be read, it warns, and the report's 429s are not known."""
    day = policy.calendar.period_of("day", report.summary.day)
    try:
        return report.with_denials(_denials(stack, {*policy.plans, *report.summary.plans}, day))
    except (BotoCoreError, ClientError) as error:
        warn(f"The 429s are not known, as the metrics of {stack} could not be read: {error}")
        return report._replace(denials=None)


def _denials(stack: str, plans: Collection[str], day: Period) -> Denials:
    queries = {r: _query(name, service=stack) for r, name in metric_names.OF_REASON.items()}
    for number, plan in enumerate([*plans, metric_names.NO_PLAN]):
        queries[f"denied_{number}"] = _query(metric_names.DENIED, service=stack, plan=plan)
        queries[f"shadow_{number}"] = _query(metric_names.WOULD_DENY, service=stack, plan=plan)
    sums = _sums(queries, day)
    denied, in_shadow = (
        sum(n for name, n in sums.items() if name.startswith(kind)) for kind in ("denied", "shadow")
    )
    # The reasons' metrics include what shadow mode let through, which is never a block.
    certain = ["blocked"] if in_shadow else list(metric_names.OF_REASON)
    by_reason = {reason: sums[reason] for reason in certain}
    return Denials(by_reason | {UNKNOWN: max(0, denied - sum(by_reason.values()))}, in_shadow)


def _query(name: str, **dimensions: str) -> dict[str, Any]:
    metric = {
        "Namespace": metric_names.NAMESPACE,
        "MetricName": name,
        "Dimensions": [{"Name": key, "Value": value} for key, value in dimensions.items()],
    }
    return {"Metric": metric, "Period": HOUR // SECOND, "Stat": "Sum"}


def _sums(queries: dict[str, dict[str, Any]], day: Period) -> dict[str, int]:
    """One page holds many times as many points as these can have."""
    answer = sdk.client("cloudwatch", _TIMEOUT).get_metric_data(
        MetricDataQueries=[{"Id": name, "MetricStat": query} for name, query in queries.items()],
        StartTime=datetime.fromtimestamp(day.start // SECOND, UTC),
        EndTime=datetime.fromtimestamp(day.end // SECOND, UTC),
    )
    found = {each["Id"]: round(sum(each["Values"])) for each in answer["MetricDataResults"]}
    return {name: found.get(name, 0) for name in queries}
