"""Links from tierline's pages to the owner's, which carry the language and the way back."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from tierline.policy import FREE, Plan, Policy
from tierline.policy.model import Pack


class Links(NamedTuple):
    """Each is empty where the policy says that the owner has no such page."""

    policy: Policy
    carried: Mapping[str, str]

    def to_sign_in(self) -> str:
        return self._link(self.policy.signin_url)

    def to_plan(self, plan: Plan) -> str:
        if plan.name == FREE:
            return self._link(self.policy.signup_url)
        return self._link(self.policy.checkout_url, plan=plan.name)

    def to_pack(self, pack: Pack) -> str:
        return self._link(self.policy.checkout_url, pack=pack.name)

    def _link(self, url: str, **parameters: str) -> str:
        """Our parameters go after the owner's own."""
        if not url:
            return ""
        parts, ours = urlsplit(url), urlencode({**parameters, **self.carried})
        return parts._replace(query="&".join(filter(None, [parts.query, ours]))).geturl()
