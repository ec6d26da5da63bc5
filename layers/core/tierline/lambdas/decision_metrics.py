"""What the dashboard and the alarms learn of a decision."""

from aws_lambda_powertools.metrics import MetricUnit

from tierline.decision import Decision
from tierline.lambdas.telemetry import Telemetry

NO_PLAN = "(none)"  # the dimension for requests that no quota applied to; no plan has this name


def report_decision(telemetry: Telemetry, decision: Decision, seconds: float) -> None:
    overall = telemetry.metrics(dict.fromkeys(_overall_counts(decision), 1))
    overall.add_metric("Latency", MetricUnit.Milliseconds, round(seconds * 1000, 1))
    if decision.status in (401, 503):
        telemetry.emit(overall)
    else:
        plan = decision.plan or NO_PLAN
        telemetry.emit(overall, telemetry.metrics({_outcome(decision): 1}, plan=plan))
    if decision.reason:  # an allowed request is not worth a second line
        telemetry.logger.info(
            "denied",
            caller=decision.caller,
            plan=decision.plan,
            reason=decision.reason,
            shadow=decision.shadow,
        )


def _outcome(decision: Decision) -> str:
    if not decision.reason:
        return "Allowed"
    return "WouldDeny" if decision.shadow else "Denied"


def _overall_counts(decision: Decision) -> list[str]:
    if decision.status == 401:
        return ["Unauthorized"]
    if decision.degraded or decision.status == 503:
        return ["Degraded"]
    return [f"Over{decision.reason.title()}"] if decision.reason else []
