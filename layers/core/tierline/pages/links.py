"""Links from tierline's pages to the owner's, which carry the language and the way back."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from tierline.policy import FREE, Plan, Policy
from tierline.policy.model import Pack

# The site's front page, for a policy that names no better one. The demo page acts on `step`.
_SIGNUP_URL = "/?step=signup"
_SIGNIN_URL = "/?step=signin"
_CHECKOUT_URL = "/?step=checkout"


class Links(NamedTuple):
    policy: Policy
    carried: Mapping[str, str]

    def to_sign_in(self) -> str:
        return self._link(self.policy.signin_url or self.policy.signup_url or _SIGNIN_URL)

    def to_plan(self, plan: Plan) -> str:
        if plan.name == FREE:
            return self._link(self.policy.signup_url or _SIGNUP_URL)
        return self._link(self.policy.checkout_url or _CHECKOUT_URL, plan=plan.name)

    def to_pack(self, pack: Pack) -> str:
        return self._link(self.policy.checkout_url or _CHECKOUT_URL, pack=pack.name)

    def _link(self, url: str, **parameters: str) -> str:
        """Our parameters go after the owner's own."""
        parts, ours = urlsplit(url), urlencode({**parameters, **self.carried})
        return parts._replace(query="&".join(filter(None, [parts.query, ours]))).geturl()
