"""A reading as stored JSON, in the form that docs/reference/stored-format.md describes."""

from collections.abc import Mapping
from typing import Any, get_args

from tierline.reporting.figures import ByPlan, CreditFigures, Kind, PlanFigures, Reading, TopCaller

Body = Mapping[str, Any]
Readings = Mapping[Kind, Reading]


def body_of(readings: Readings) -> Body:
    return {kind: _reading_body(reading) for kind, reading in readings.items()}


def readings_from(body: Body) -> Readings:
    """What release 1.0 stored has fewer fields."""
    return {kind: _reading_from(body[kind]) for kind in get_args(Kind) if kind in body}


def _reading_body(reading: Reading) -> Body:
    return {
        "as_of": reading.as_of,
        "complete": reading.complete,
        "plans": _plans_body(reading.plans),
        "top_addresses": [top._asdict() for top in reading.top_addresses],
        "top_users": [top._asdict() for top in reading.top_users],
        "quotas": {name: _plans_body(plans) for name, plans in reading.quotas.items()},
        "credits": {name: figures._asdict() for name, figures in reading.credits.items()},
    }


def _plans_body(plans: ByPlan) -> Body:
    return {
        name: plan._asdict() | {"distribution": list(plan.distribution)}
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
