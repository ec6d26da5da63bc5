"""A replay's figures, as JSON and for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import click

from tierline.counting.spread import BANDS
from tierline.policy import Plan
from tierline.policy.rates import format_quota
from tierline.runtime.clock import SECOND
from tierline_cli.output import local_time, print_fields, printable
from tierline_cli.replay.simulation import Outcome
from tierline_cli.replay.traffic import Traffic
from tierline_cli.replay.trials import Trial

Row = Sequence[str]


class Result(NamedTuple):
    trial: Trial
    outcome: Outcome


class Summary:
    def __init__(self, traffic: Traffic, skipped: int, results: Sequence[Result]) -> None:
        """The first result is the policy's own."""
        self._traffic = traffic
        self._skipped = skipped
        self._results = results
        by_rule = Counter(traffic.rule_numbers)
        self._limited = sum(by_rule[n] for n, rule in enumerate(traffic.rules) if rule.is_limited)

    def as_json(self) -> dict[str, Any]:
        traffic, (current, *tried) = self._traffic, self._results
        return {
            "requests": len(traffic),
            "skipped": self._skipped,
            "limited": self._limited,
            "callers": traffic.callers,
            "first": traffic.times[0] // SECOND,
            "last": traffic.times[-1] // SECOND,
            **_figures(current),
            "tries": [{"try": result.trial.quotas, **_figures(result)} for result in tried],
        }

    def print(self) -> None:
        traffic, (trial, outcome) = self._traffic, self._results[0]
        zone = trial.policy.calendar.zone
        print_fields(
            [
                ("Requests", f"{len(traffic):,}, of which {self._limited:,} have a limit on them"),
                ("Callers", f"{traffic.callers:,}"),
                ("From", local_time(traffic.times[0], zone)),
                ("To", local_time(traffic.times[-1], zone)),
                *([("Skipped", f"{self._skipped:,} unreadable")] if self._skipped else []),
                *([("Mode", "shadow, shown as if enforcing")] * (trial.policy.mode == "shadow")),
            ]
        )
        _print_table([*self._headings(), *self._denials(), *self._spreads()])
        if outcome.top_denied:
            rows = [(printable(name), f"{count:,}") for name, count in outcome.top_denied]
            _print_table([("Most denied by the policy", "requests"), *rows])

    def _headings(self) -> Iterator[Row]:
        columns = [
            [f"{name}={quota}" for name, quota in trial.quotas.items()] or ["policy"]
            for trial, _ in self._results
        ]
        height = max(map(len, columns))
        yield from zip([""] * height, *([""] * (height - len(c)) + c for c in columns), strict=True)

    def _denials(self) -> Iterator[Row]:
        outcomes, requests = [result.outcome for result in self._results], len(self._traffic)
        yield "Requests denied", *(_share(each.denied, requests) for each in outcomes)
        if any(each.denied > each.reasons["quota"] for each in outcomes):
            for reason in outcomes[0].reasons:
                yield f"  by {reason}", *(_share(o.reasons[reason], requests) for o in outcomes)
        yield "Callers denied", *(_share(o.callers_denied, self._traffic.callers) for o in outcomes)
        if outcomes[0].unauthorized:
            yield "No token (401)", *(_share(each.unauthorized, requests) for each in outcomes)

    def _spreads(self) -> Iterator[Row]:
        for name in self._results[0].trial.policy.plans:
            if not any(name in outcome.spread for _, outcome in self._results):
                continue
            plans = [trial.policy.plans[name] for trial, _ in self._results]
            spreads = [_spread(result.outcome, name) for result in self._results]
            yield ("",) * (1 + len(plans))
            quotas = (format_quota(plan.quota, plan.period) for plan in plans)
            yield f"Use of {name}, in {_unit(plans)}", *quotas
            for index, label in enumerate(BANDS):
                yield f"  {label}", *(_share(spread[index], sum(spread)) for spread in spreads)


def _figures(result: Result) -> dict[str, Any]:
    trial, outcome = result
    return {
        "denied": outcome.denied,
        "callers_denied": outcome.callers_denied,
        "reasons": outcome.reasons,
        "unauthorized": outcome.unauthorized,
        "plans": {
            name: {
                "quota": plan.quota,
                "period": plan.period,
                "distribution": _spread(outcome, name),
            }
            for name, plan in trial.policy.plans.items()
        },
        "top_denied": [{"caller": name, "denied": count} for name, count in outcome.top_denied],
    }


def _spread(outcome: Outcome, plan: str) -> list[int]:
    return outcome.spread.get(plan, [0] * len(BANDS))


def _unit(plans: Sequence[Plan]) -> str:
    return "caller-" + " or ".join(sorted({f"{plan.period}s" for plan in plans}))


def _share(count: int, total: int) -> str:
    return f"{count:,} {count / (total or 1):6.1%}"


def _print_table(rows: Sequence[Row]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.echo()
    for label, *cells in rows:
        figures = "".join(map(str.rjust, cells, (width + 3 for width in widths[1:])))
        is_heading = not any(cell[-1:].isdigit() or cell.endswith("%") for cell in cells)
        click.secho((label.ljust(widths[0]) + figures).rstrip(), bold=is_heading or None)
