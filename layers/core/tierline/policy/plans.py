"""The keys of `[plans]`, `[packs]` and `[quotas]`, and the rules that hold between them."""

from collections.abc import Mapping

from tierline.policy import values
from tierline.policy.model import ANON, FREE, NO_TEXT, Pack, Plan, Quota, Text
from tierline.policy.rates import EXACT_UP_TO, MAX_COUNT, PeriodKind, parse_quota, parse_rate
from tierline.policy.section import Section, suggestion
from tierline.runtime.clock import DAY

# Every plan is part of the one write that counts a request, and DynamoDB caps its size.
MAX_PLANS = 30
MAX_LARGE_BURST_WINDOWS = 4
MAX_NAMED_QUOTAS = 10  # a change of plan writes to each one's counter
MAX_PACK_DAYS = 3660


def read_plans(section: Section) -> dict[str, Plan]:
    for name in (ANON, FREE):
        section.require(name, f'Add [plans.{name}] with a quota, such as quota = "50/day".')
    tables = {section.convert(n, n, values.plan_name): section.section(n) for n in section}
    if len(tables) > MAX_PLANS:
        section.fail(list(tables)[MAX_PLANS], f"is one too many. Keep to {MAX_PLANS} plans.")
    signed_in = {name: table for name, table in tables.items() if name != ANON}
    quotas = (
        table.parsed("quota", parse_quota, None) for table in (tables[FREE], *signed_in.values())
    )
    usual: PeriodKind = next((quota[1] for quota in quotas if quota), "day")
    plans = {n: _read_plan(n, table, "day" if n == ANON else usual) for n, table in tables.items()}

    for key in ("stripe_prices", "per_seat", "renews", "for_sale"):
        if getattr(plans[ANON], key) != Plan._field_defaults[key]:
            tables[ANON].fail(key, "cannot be set: only a user can pay. Remove it.")
    _check_prices(plans, tables)
    _check_bursts(plans, signed_in)
    _check_named_quotas(plans, tables)
    return plans


def read_packs(section: Section, plans: Mapping[str, Plan]) -> dict[str, Pack]:
    packs = {}
    for name in section:
        table = section.section(section.convert(name, name, values.plan_name))
        table.allow("units", "price", "quota", "plan", "days")
        read = _read_pack_of_time if "plan" in table or "days" in table else _read_pack_of_credits
        packs[name] = read(name, table, plans)
    return packs


def _read_pack_of_credits(name: str, table: Section, plans: Mapping[str, Plan]) -> Pack:
    fix = "Say how many credits it gives, such as units = 10000, or give it a plan and days."
    table.require("units", fix)
    units = table.number("units", 0, 1, MAX_COUNT)
    return Pack(name, units, read_text(table, "price"), read_quota_name(table, plans))


def _read_pack_of_time(name: str, table: Section, plans: Mapping[str, Plan]) -> Pack:
    for key in ("units", "quota"):
        if key in table:
            table.fail(key, "cannot go with plan and days. A pack gives credits, or else time.")
    table.require("plan", 'Name the plan that it gives, such as plan = "pro".')
    table.require("days", "Say for how long it gives the plan, such as days = 30.")
    paid = tuple(each for each in plans if each not in (ANON, FREE))
    if (plan := table.text("plan")) not in paid:
        fix = suggestion(plan, paid) if paid else "Add one to [plans]."
        table.refuse("plan", plan, f"No paid plan has that name. {fix}")
    days = table.number("days", 0, 1, MAX_PACK_DAYS)
    return Pack(name, 0, read_text(table, "price"), None, plan, days)


def read_quota_labels(section: Section, plans: Mapping[str, Plan]) -> dict[str, Text]:
    labels = {}
    for name in section:
        if fix := _why_unknown(name, plans):
            section.fail(name, f"is not known. {fix}")
        table = section.section(name)
        table.allow("label")
        labels[name] = read_text(table, "label")
    return labels


def read_quota_name(section: Section, plans: Mapping[str, Plan]) -> str | None:
    """The named quota that a route or a pack belongs to; None for the main one."""
    if "quota" not in section:
        return None
    if fix := _why_unknown(name := section.text("quota"), plans):
        section.refuse("quota", name, fix)
    return name


def _why_unknown(quota: str, plans: Mapping[str, Plan]) -> str | None:
    known = tuple({name: None for plan in plans.values() for name in plan.quotas})
    if quota in known:
        return None
    fix = suggestion(quota, known) if known else "Add it to a plan's `quotas`."
    return f"No plan has a quota of that name. {fix}"


def read_text(section: Section, key: str, default: Text = NO_TEXT) -> Text:
    """Text for visitors: one line, or a table of lines by language."""
    if not section.has_table(key):
        line = section.parsed(key, values.line_of_text, None)
        return default if line is None else Text({"": line})
    table = section.section(key)
    lines = {
        table.convert(tag, tag, values.language): table.parsed(tag, values.line_of_text, "")
        for tag in table
    }
    return (
        Text(lines) if lines else section.fail(key, 'is empty. Write { en = "…" }, or plain text.')
    )


def _read_plan(name: str, table: Section, period_if_unlimited: PeriodKind) -> Plan:
    table.allow(*(key for key in Plan._fields if key not in ("name", "period")))
    table.require("quota", 'Add one, such as quota = "200/day".')
    units, period = table.parsed("quota", parse_quota, None) or (None, period_if_unlimited)
    burst = table.parsed("burst", parse_rate, None)
    if burst and burst.window > DAY:
        table.refuse("burst", str(burst), "Use a span of at most a day.")
    named = table.section("quotas")
    return Plan(
        name=name,
        quota=units,
        period=period,
        burst=burst,
        price=read_text(table, "price"),
        stripe_prices=table.each("stripe_prices", values.line_of_text),
        renews=table.choice("renews", ("calendar", "billing")),
        per_seat=table.flag("per_seat", False),
        label=read_text(table, "label"),
        for_sale=table.flag("for_sale", True),
        quotas={
            named.convert(key, key, values.plan_name): Quota(
                *named.parsed(key, parse_quota, None) or (None, period)
            )
            for key in named
        },
    )


def _check_named_quotas(plans: Mapping[str, Plan], tables: Mapping[str, Section]) -> None:
    names: set[str] = set()
    for name, plan in plans.items():
        if len(names := names | set(plan.quotas)) > MAX_NAMED_QUOTAS:
            tables[name].fail("quotas", f"names too many. Keep to {MAX_NAMED_QUOTAS} in all.")


def _check_prices(plans: Mapping[str, Plan], tables: Mapping[str, Section]) -> None:
    owners: dict[str, str] = {}
    for name, plan in plans.items():
        for price in plan.stripe_prices:
            if (owner := owners.setdefault(price, name)) != name:
                fix = f"plans.{owner} has that price already. Give it to one plan."
                tables[name].refuse("stripe_prices", price, fix)


def _check_bursts(plans: Mapping[str, Plan], signed_in: Mapping[str, Section]) -> None:
    windows = set()
    for name, table in signed_in.items():
        if (burst := plans[name].burst) and not burst.is_exact:
            windows.add(burst.window)
            if len(windows) > MAX_LARGE_BURST_WINDOWS:
                fix = (
                    f"Bursts above {EXACT_UP_TO} may use {MAX_LARGE_BURST_WINDOWS} different "
                    "spans between them. Use a span that another plan has."
                )
                table.refuse("burst", str(burst), fix)
