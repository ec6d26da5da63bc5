"""Webhook deliveries, signed by the providers' own libraries."""

import json
import uuid
from datetime import UTC, datetime

import standardwebhooks
import stripe

from tests.support.builders import STANDARD_SECRET, STRIPE_SECRET

PERIOD = 30 * 86400


def stripe_event(created, action="updated", *, user="42", prices=("price_pro",), **fields):
    items = [{"price": {"id": p}, "current_period_end": int(created) + PERIOD} for p in prices]
    subscription = {
        "id": "sub_A",
        "status": "active",
        "description": "Plano Pró",
        "metadata": {"user_id": user} if user else {},
        "items": {"data": items},
        **fields,
    }
    return {
        "id": f"evt_{uuid.uuid4().hex}",
        "type": f"customer.subscription.{action}",
        "created": int(created),
        "data": {"object": subscription},
    }


def session_event(action="completed", *, payment="pi_A", **fields):
    session = {"id": f"cs_{payment}", "mode": "payment", "payment_status": "paid"}
    session |= {"payment_intent": payment, "metadata": {"user_id": "42", "pack": "small"}}
    return {"type": f"checkout.session.{action}", "data": {"object": session | fields}}


def checkout_event(action="completed", *, subscription="sub_A", reference=None):
    fields = {"mode": "subscription", "subscription": subscription, "metadata": {}}
    return session_event(action, payment=None, client_reference_id=reference, **fields)


def invoice_event(paid, subscription="sub_A"):
    parent = {"subscription_details": {"subscription": subscription}}
    return {"type": "invoice.paid", "data": {"object": {"amount_paid": paid, "parent": parent}}}


def refund_event(refunded, *, payment="pi_A", amount=1900, at=None):
    charge = {"id": "ch_A", "payment_intent": payment, "amount": amount}
    data = {"object": charge | {"amount_refunded": refunded}}
    return {"type": "charge.refunded", "created": at, "data": data}


def failed_refund_event(amount, made, at, *, payment="pi_A"):
    refund = {"id": f"re_{made}", "payment_intent": payment, "amount": amount, "created": made}
    return {"type": "refund.failed", "created": at, "data": {"object": refund}}


def dispute_event(funds, *, payment="pi_A", dispute="dp_A", **fields):
    subject = {"id": dispute, "payment_intent": payment, **fields}
    return {"type": f"charge.dispute.funds_{funds}", "data": {"object": subject}}


def credits_event(action="added", **data):
    return {"type": f"credits.{action}", "data": {"user": "42", "units": 500, "id": "o-1", **data}}


def settled_event(receipt, units):
    return {"type": "usage.settled", "data": {"receipt": receipt, "units": units}}


def standard_event(happened, **data):
    return {"type": "plan.changed", "timestamp": iso(happened), "data": {"user": "42", **data}}


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def signed(provider, event, at, secret=None):
    """The headers and the body."""
    body = event if isinstance(event, str) else json.dumps(event, indent=1, ensure_ascii=False)
    if provider == "stripe":
        header = stripe.WebhookSignature.generate_signature_header(
            body, secret or STRIPE_SECRET, int(at)
        )
        return {"Stripe-Signature": header}, body
    signer = standardwebhooks.Webhook(secret or STANDARD_SECRET)
    signature = signer.sign("msg_1", datetime.fromtimestamp(at, UTC), body)
    headers = {"webhook-id": "msg_1", "webhook-timestamp": str(int(at))}
    return headers | {"webhook-signature": signature}, body
