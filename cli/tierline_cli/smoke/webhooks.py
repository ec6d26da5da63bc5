"""Whether a webhook without a true signature is refused."""

from tierline.runtime.secrets import setting_name
from tierline_cli.smoke.client import Client
from tierline_cli.smoke.verdicts import Failed, NotChecked

# Each with the stack's parameter that turns it on.
PROVIDERS = {
    "stripe": "StripeSecretArn",
    "standard": "StandardSecretArn",
    "mercadopago": "MercadoPagoSecretArn",
    "asaas": "AsaasSecretArn",
}

_NOT_IN_THE_APP = ": the app does not take this provider's webhooks there."
_HARMLESS = b'{"type": "tierline.smoke"}'  # changes nothing, even where it is believed


def check_webhook(client: Client, provider: str, seconds: int) -> str:
    path = f"/webhooks/{provider}"
    # The time is right, so that only the signature can be the reason to refuse.
    headers = {
        "Content-Type": "application/json",
        "Stripe-Signature": f"t={seconds},v1=00",
        "webhook-id": "smoke",
        "webhook-timestamp": str(seconds),
        "webhook-signature": "v1,AA==",
        "x-signature": f"ts={seconds},v1=00",
        "asaas-access-token": "smoke",
    }
    reply = client.send("POST", path, headers, _HARMLESS)
    status, seen = reply.status, f"POST {path} answered {reply.status}"

    def saying(gateway: str, app: str) -> str:
        return seen + client.advice(gateway=gateway, app=app)

    if status == 400 and setting_name(provider) in (detail := str(reply.fields.get("detail"))):
        raise Failed(f"{seen}: {detail[:300]}")
    if status == 400:
        return f"{seen} without a true signature."
    if status == 404:
        turns_it_on = f": it is off. {PROVIDERS[provider]} turns it on."
        raise NotChecked(saying(turns_it_on, _NOT_IN_THE_APP))
    if status in (403, 405) or 300 <= status < 400:
        elsewhere = ": this API has no such route. The stack's ApiUrl has it."
        raise NotChecked(saying(elsewhere, _NOT_IN_THE_APP))
    if status < 300:
        raise Failed(
            saying(
                " without a true signature. Route it to the PaymentWebhook function, or give "
                "the provider the stack's ApiUrl, where it is.",
                " without a true signature. Have the route check the signature first.",
            )
        )
    if status in (401, 429):
        fix = client.advice(
            gateway="Take the authorizer off it.", app="Take the limit and the sign-in off it."
        )
        raise Failed(f"{seen}, so payments would be turned away. {fix}")
    whose = client.advice(gateway="PaymentWebhook function's", app="app's")
    raise Failed(
        f"{seen}. The {whose} log names the cause, such as a secret that it cannot read or that "
        "is not in the provider's form."
    )
