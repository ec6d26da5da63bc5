"""What the dashboard and the alarms learn of a decision."""

from tierline.decision import Decision
from tierline.lambdas.telemetry import Telemetry
from tierline.metering.tab import Tab
from tierline.reporting.metric_names import DENIED, NO_PLAN, OF_REASON, WOULD_DENY


def report_decision(telemetry: Telemetry, decision: Decision, seconds: float) -> None:
    counts = dict.fromkeys(_overall_counts(decision), 1)
    overall = telemetry.metrics({**counts, "Latency": round(seconds * 1000, 1)})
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
            # The logger leaves out whatever is None.
            member=decision.user if decision.org else None,
            key_id=decision.key_id,
            quota=decision.quota,
            credits=decision.credits,
        )


def _outcome(decision: Decision) -> str:
    if not decision.reason:
        return "Allowed"
    return WOULD_DENY if decision.shadow else DENIED


def _overall_counts(decision: Decision) -> list[str]:
    if decision.status == 401:
        return ["Unauthorized"]
    if decision.degraded or decision.status == 503:
        return ["Degraded"]
    if decision.reason:
        return [OF_REASON[decision.reason]]
    charge = decision.tab.charge if isinstance(decision.tab, Tab) else None
    traits = {
        "WithKey": decision.key_id,
        "FromOrg": decision.org,
        "OnCredits": charge and charge.from_credits,
    }
    return [name for name, applies in traits.items() if applies]
