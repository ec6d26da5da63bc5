"""A customer reads their own history."""

from datetime import date

from tierline.answers import Answer
from tierline.customer.calls import Call, Refusal, json_answer
from tierline.customer.rights import is_manager
from tierline.decision import Decision
from tierline.history.reading import HistoryRow
from tierline.limiter import Limiter
from tierline.runtime.csv_text import as_json, csv_text

MAX_ROWS = 20_000  # well within the 6 MB that Lambda can answer with


def show_history(limiter: Limiter, call: Call, decision: Decision) -> Answer:
    if (form := call.query.get("format", "json")) not in ("json", "csv"):
        raise Refusal(400, "format must be json or csv.")
    first, last = limiter.core.history().span(_day(call, "from"), _day(call, "to"))
    rows = own_rows(limiter, call, decision, first, last)
    if len(rows) > MAX_ROWS:
        raise Refusal(400, f"These days have over {MAX_ROWS:,} rows. Ask for fewer days.")
    if form == "json":
        return json_answer(200, {"rows": list(map(as_json, rows))})
    as_a_file = {
        "Content-Type": "text/csv; charset=utf-8",
        "Content-Disposition": f'attachment; filename="history-{first}-to-{last}.csv"',
    }
    return Answer(200, {**json_answer(200, None).headers, **as_a_file}, csv_text(HistoryRow, rows))


def own_rows(
    limiter: Limiter, call: Call, decision: Decision, first: date, last: date
) -> list[HistoryRow]:
    """A key, and a member who is no manager, sees only its own share of the account."""
    rows = limiter.accounts.history(decision.caller, first, last)
    if decision.key_id:
        return [row for row in rows if row.key_id == decision.key_id]
    if is_manager(limiter, call.request, decision):
        return rows
    return [row for row in rows if row.user == decision.user]


def _day(call: Call, name: str) -> date | None:
    try:
        return date.fromisoformat(call.query[name]) if name in call.query else None
    except ValueError:
        raise Refusal(400, f"{name} must be a day, such as 2026-04-30.") from None
