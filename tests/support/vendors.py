"""Stand-ins for the providers' APIs, with the shapes that their documents give."""

import hmac
import json
from datetime import UTC, datetime, timedelta, timezone
from urllib.parse import parse_qsl, unquote

from mercadopago.webhook import WebhookSignatureValidator

from tierline_cli.local.http import HttpResponse

NOTICE_SECRET = "a-notice-secret-for-tests"
API_KEY = "an-api-key-for-tests"


class Vendors:
    """One server for all three. `objects` has what it serves, by the segments of the path."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.objects, self.requests = {}, []
        self.faults = []  # a status or None for each of the next calls
        self.meanwhile = None  # runs once, after an answer is made and before it is sent
        self.subscriptions = []  # Stripe's, two to a page
        self.searches_omit = set()

    def __call__(self, request):
        self.requests.append(request)
        path = tuple(map(unquote, request.path.split("/")[1:]))
        is_asaas = path[0] == "v3"
        key = request.header("access_token" if is_asaas else "Authorization")
        if key != (API_KEY if is_asaas else f"Bearer {API_KEY}"):
            return HttpResponse(401, {}, b"{}")
        if self.faults and (status := self.faults.pop(0)):
            return HttpResponse(status, {}, b"<html>")
        found = self._find(path, dict(parse_qsl(request.query)))
        answer = HttpResponse(200 if found else 404, {}, json.dumps(found or {}).encode())
        if action := self.meanwhile:
            self.meanwhile = None
            action()
        return answer

    def _find(self, path, query):
        offset = int(query.get("offset", 0))
        match path:
            case ("v1", "subscriptions"):
                wants_all = query.get("status") == "all"
                shown = [s for s in self.subscriptions if wants_all or s["status"] != "canceled"]
                ids = [None, *(each["id"] for each in shown)]
                rest = shown[ids.index(query.get("starting_after")) :]
                return {"data": rest[:2], "has_more": len(rest) > 2}
            case ("authorized_payments", "search"):
                assert int(query["limit"]) <= 15
                found = self._listed(
                    "authorized_payments", "preapproval_id", query["preapproval_id"]
                )
                return {"results": found[offset : offset + 2], "paging": {"total": len(found)}}
            case ("v3", "subscriptions", id, "payments"):
                found = self._listed("payments", "subscription", id)
                return {"data": found[offset : offset + 2], "hasMore": len(found) > offset + 2}
        return self.objects.get(path)

    def _listed(self, kind, field, value):
        return [
            each
            for path, each in self.objects.items()
            if path[-2] == kind and each.get(field) == value
            if not (each.get("deleted") or path[-1] in self.searches_omit)
        ]


class MercadoPago:
    """What a seller and a buyer do there. Times are epoch seconds."""

    name = "mercadopago"
    STATUSES = {  # noqa: RUF012
        "pending": "pending",
        "paid": "approved",
        "refunded": "refunded",
        "disputed": "charged_back",
    }

    def __init__(self, vendors, clock):
        self.objects, self._clock = vendors.objects, clock

    def pay(self, id, reference, state="paid", refunded=0, **fields):
        payment = self.objects["v1", "payments", id] = {
            "id": int(id) if id.isdigit() else id,
            "status": self.STATUSES.get(state, state),
            "operation_type": "regular_payment",
            "external_reference": reference,
            "transaction_amount": 19.9,
            "transaction_amount_refunded": refunded,
            "date_last_updated": self._time(self._clock()),
            "live_mode": True,
            **fields,
        }
        return payment

    def subscribe(self, id, reference, cancelled=False, months=1):
        self.objects["preapproval", id] = {
            "id": id,
            "status": "cancelled" if cancelled else "authorized",
            "external_reference": reference,
            "last_modified": self._time(self._clock()),
            "auto_recurring": {"frequency": months, "frequency_type": "months"},
        }

    def charge(self, id, subscription, due, paid_at, state="paid"):
        origin = {"transaction_data": {"subscription_id": subscription}}
        fields = {"operation_type": "recurring_payment", "point_of_interaction": origin}
        self.objects["authorized_payments", id] = {
            "preapproval_id": subscription,
            "status": "processed",
            "debit_date": self._time(due),
            "payment": {"id": int(id), "status": "approved"},
        }
        return self.pay(id, None, state, date_approved=self._time(paid_at), **fields)

    def notice(self, kind, id, secret=NOTICE_SECRET):
        """Its headers, body and query."""
        kinds = {
            "charge": "subscription_authorized_payment",
            "subscription": "subscription_preapproval",
        }
        kind, stamp = kinds.get(kind, kind), int(self._clock())
        mac = hmac.digest(secret.encode(), f"id:{id};request-id:r1;ts:{stamp};".encode(), "sha256")
        headers = {"x-signature": f"ts={stamp},v1={mac.hex()}", "x-request-id": "r1"}
        WebhookSignatureValidator.validate(headers["x-signature"], "r1", id, secret)
        return (
            headers,
            json.dumps({"type": kind, "data": {"id": id}}),
            {"data.id": id, "type": kind},
        )

    def _time(self, seconds):
        zone = timezone(timedelta(hours=-4))
        return datetime.fromtimestamp(seconds, zone).isoformat(timespec="milliseconds")


class Asaas:
    name = "asaas"
    STATUSES = {  # noqa: RUF012
        "pending": "PENDING",
        "paid": "RECEIVED",
        "refunded": "REFUNDED",
        "disputed": "CHARGEBACK_DISPUTE",
    }

    def __init__(self, vendors, _clock):
        self.objects = vendors.objects

    def pay(self, id, reference, state="paid", refunded=0, **fields):
        refunds = [{"status": "DONE", "value": refunded}, {"status": "CANCELLED", "value": 5}]
        payment = self.objects["v3", "payments", id] = {
            "id": id,
            "status": self.STATUSES.get(state, state),
            "externalReference": reference,
            "value": 19.9,
            "refunds": refunds if refunded else None,
            **fields,
        }
        return payment

    def subscribe(self, id, reference, cancelled=False, months=1):
        self.objects["v3", "subscriptions", id] = {
            "id": id,
            "status": "INACTIVE" if cancelled else "ACTIVE",
            "deleted": cancelled,
            "externalReference": reference,
            "cycle": {1: "MONTHLY", 12: "YEARLY"}[months],
        }

    def charge(self, id, subscription, due, paid_at, state="paid"):
        dates = {"originalDueDate": self._date(due), "clientPaymentDate": self._date(paid_at)}
        return self.pay(id, None, state, subscription=subscription, **dates)

    def notice(self, kind, id, secret=NOTICE_SECRET):
        """It always claims that the money has come."""
        subject = "subscription" if kind == "subscription" else "payment"
        body = {"event": "PAYMENT_RECEIVED", subject: {"id": id, "status": "RECEIVED"}}
        return {"asaas-access-token": secret}, json.dumps(body), {}

    def _date(self, seconds):
        return datetime.fromtimestamp(seconds - 3 * 3600, UTC).date().isoformat()
