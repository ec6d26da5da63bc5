"""A reading as stored JSON, in the two forms that docs/stored-format.md describes."""

from collections.abc import Mapping
from typing import Any, get_args

from tierline.policy.rates import PeriodKind
from tierline.reporting.figures import ByPlan, CreditFigures, Kind, PlanFigures, Reading, TopCaller

Body = Mapping[str, Any]
Readings = Mapping[Kind, Reading]

# Release 1.0 raises on any other field.
_BASIC_PLAN = ("period", "quota", "callers", "requests", "used", "at_limit", "distribution")
_BASIC_TOP = ("caller", "plan", "used")


def full_body(readings: Readings) -> Body:
    return {
        kind: _body(reading, PlanFigures._fields, TopCaller._fields)
        | {
            "quotas": {name: _plans_body(plans) for name, plans in reading.quotas.items()},
            "credits": {name: figures._asdict() for name, figures in reading.credits.items()},
        }
        for kind, reading in readings.items()
    }


def basic_body(readings: Readings) -> Body:
    periods = (kind for kind in get_args(PeriodKind) if kind in readings)
    return {kind: _body(readings[kind], _BASIC_PLAN, _BASIC_TOP) for kind in periods}


def readings_from(body: Body) -> Readings:
    """Of either form."""
    return {kind: _reading_from(body[kind]) for kind in get_args(Kind) if kind in body}


def _body(reading: Reading, of_plan: tuple[str, ...], of_top: tuple[str, ...]) -> dict[str, Any]:
    return {
        "as_of": reading.as_of,
        "complete": reading.complete,
        "plans": _plans_body(reading.plans, of_plan),
        "top_addresses": [_only(top._asdict(), of_top) for top in reading.top_addresses],
        "top_users": [_only(top._asdict(), of_top) for top in reading.top_users],
    }


def _plans_body(plans: ByPlan, fields: tuple[str, ...] = PlanFigures._fields) -> Body:
    return {
        name: _only(plan._asdict(), fields) | {"distribution": list(plan.distribution)}
        for name, plan in plans.items()
    }


def _reading_from(body: Body) -> Reading:
    plans = _plans_from(body["plans"])

    def top_from(top: Body) -> TopCaller:
        return TopCaller(**_only({"limit": plans[top["plan"]].quota, **top}, TopCaller._fields))

    return Reading(
        body["as_of"],
        body["complete"],
        plans,
        tuple(map(top_from, body["top_addresses"])),
        tuple(map(top_from, body["top_users"])),
        {name: _plans_from(each) for name, each in body.get("quotas", {}).items()},
        {
            name: CreditFigures(**_only(each, CreditFigures._fields))
            for name, each in body.get("credits", {}).items()
        },
    )


def _plans_from(body: Body) -> ByPlan:
    return {
        name: PlanFigures(
            **_only(plan | {"distribution": tuple(plan["distribution"])}, PlanFigures._fields)
        )
        for name, plan in body.items()
    }


def _only(body: Body, fields: tuple[str, ...]) -> dict[str, Any]:
    return {name: body[name] for name in fields if name in body}
