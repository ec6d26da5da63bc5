"""GET account: reads what the page shows, and answers with a page whatever happens."""

import logging

from tierline import answers
from tierline.answers import Answer
from tierline.customer.calls import Call
from tierline.customer.page.layout import account_page, refusal_page
from tierline.customer.page.view import View
from tierline.customer.rights import manages_keys
from tierline.errors import StoreError
from tierline.limiter import Limiter
from tierline.pages.reader import reader_of
from tierline.policy.routes import Rule

log = logging.getLogger("tierline")

# An expired token gets the way to sign in, under any policy.
_RULE = Rule(takes_keys=True, shows_account=True)


def show_account(limiter: Limiter, call: Call) -> Answer:
    policy, request = limiter.policy, call.request
    language = request.headers.last("accept-language")
    view = View(policy, reader_of(policy, call.query, language, limiter.core.now()))
    decision = limiter.decider.decide(request, _RULE)
    if not decision.allowed:
        page = refusal_page(view, decision.status)
        return Answer(decision.status, answers.refusal_headers(decision) | page.headers, page.body)
    try:
        usage = limiter.accounts.usage(decision.caller, explain=False)
        is_manager = manages_keys(limiter, request, decision)
        keys = limiter.accounts.keys(decision.caller) if is_manager else None
    except StoreError as error:
        log.error("The store failed on the account page: %s", error)
        page = refusal_page(view, 503)
        return Answer(503, page.headers, page.body)
    page = account_page(view, decision, usage, keys)
    return Answer(200, page.headers, page.body)
