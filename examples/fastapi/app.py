"""A FastAPI app with a quota. From this folder: uvicorn app:app --no-proxy-headers"""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware

from tierline import Decision, Limiter
from tierline.asgi import QuotaMiddleware

SUBSCRIBERS = {"1": "pro"}  # stands for your database


async def load_plan(user: str) -> str | None:
    return SUBSCRIBERS.get(user)


limiter = Limiter.from_file(Path(__file__).with_name("tierline.toml"), plan_for=load_plan)

app = FastAPI()
# It also serves the customer's page at /tierline/account, and takes payments for packs at
# /webhooks/stripe. For Stripe's subscriptions to give plans too, leave out `plan_for` above, and
# list their `stripe_prices` in the policy.
app.add_middleware(
    QuotaMiddleware,
    limiter=limiter,
    account="/tierline",
    webhooks="/webhooks",
    limit_page="/limite",
)
# Added later, so it wraps the quota and a 429 gets its headers too.
app.add_middleware(CORSMiddleware, allow_origins=["https://app.example.com"], allow_headers=["*"])


@app.get("/api/search")
async def search(q: str, request: Request) -> dict[str, object]:
    decision: Decision = request.state.tierline
    return {"query": q, "user": decision.user, "plan": decision.plan}
