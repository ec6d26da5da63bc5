"""Prints a sample webhook event, signed as its provider would sign it now.

A signature is good for five minutes, so the samples are kept without one.
"""

import argparse
import base64
import hmac
import json
import time
from pathlib import Path


def stripe(secret: str, now: int, body: str) -> dict[str, str]:
    digest = hmac.digest(secret.encode(), f"{now}.{body}".encode(), "sha256")
    return {"Stripe-Signature": f"t={now},v1={digest.hex()}"}


def standard(secret: str, now: int, body: str) -> dict[str, str]:
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"sample.{now}.{body}".encode(), "sha256")
    return {
        "webhook-id": "sample",
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


def main() -> None:
    signers = {"stripe": stripe, "standard": standard}
    here = Path(__file__).parent
    samples = sorted(file.stem.removeprefix("webhook-") for file in here.glob("webhook-*.json"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", choices=samples)
    sample = parser.parse_args().sample

    event = json.loads((here / f"webhook-{sample}.json").read_bytes())
    provider = event["pathParameters"]["provider"]
    settings = json.loads((here / "settings.json").read_bytes())["Parameters"]
    secret = settings[f"TIERLINE_{provider.upper()}_SECRET"]
    for name, value in signers[provider](secret, int(time.time()), event["body"]).items():
        event["headers"][name], event["multiValueHeaders"][name] = value, [value]
    print(json.dumps(event, indent=2))


if __name__ == "__main__":
    main()
