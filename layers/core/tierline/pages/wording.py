"""The limit page's words in each language, and the choice between them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tierline.policy import ANON, FREE, Plan
from tierline.policy.rates import PeriodKind, Rate
from tierline.runtime.clock import HOUR, MINUTE, SECOND

_PREFERENCE = re.compile(r"\s*([a-z]+)[\w-]*\s*(?:;\s*q=([01](?:\.[0-9]*)?))?\s*")
_MAX_PREFERENCES = 50


class Wording(NamedTuple):
    language: str
    language_name: str
    thousands: str
    plan_names: Mapping[str, str]
    requests: tuple[str, str]  # one, and any other number
    per: Mapping[PeriodKind, str]
    unlimited: str
    burst: str
    no_account: str
    no_charge: str
    reached: Mapping[PeriodKind, str]
    not_included: str
    looking: str
    renewed: str
    carry_on: str
    in_general: str
    guest_has: str
    plan_has: str
    account_gives: str
    plan_gives: str
    largest: str
    renews_in: str
    plans: str
    current: str
    suggested: str
    sign_up: str
    choose: str
    go_back: str

    def name_of(self, plan: Plan) -> str:
        return self.plan_names.get(plan.name, plan.name[0].upper() + plan.name[1:])

    def number(self, count: int) -> str:
        return f"{count:,}".replace(",", self.thousands)

    def unit_of(self, plan: Plan) -> str:
        return f"{self.requests[plan.quota != 1]} {self.per[plan.period]}"

    def quota_of(self, plan: Plan) -> str:
        if plan.quota is None:
            return self.unlimited
        return f"{self.number(plan.quota)} {self.unit_of(plan)}"

    def pace(self, burst: Rate) -> str:
        units = {HOUR: "h", MINUTE: "min", SECOND: "s"}
        unit = next(unit for unit in units if burst.window % unit == 0)
        span = f"{burst.window // unit} {units[unit]}"
        return self.burst.format(count=self.number(burst.requests), span=span)


ENGLISH = Wording(
    language="en",
    language_name="English",
    thousands=",",
    plan_names={ANON: "Guest", FREE: "Free"},
    requests=("request", "requests"),
    per={"day": "a day", "month": "a month"},
    unlimited="unlimited requests",
    burst="Up to {count} in {span}",
    no_account="No account",
    no_charge="No charge",
    reached={
        "day": "You have reached today's limit",
        "month": "You have reached this month's limit",
    },
    not_included="This needs another plan",
    looking="Plans and limits",
    renewed="Your quota is back",
    carry_on="You can carry on where you left off.",
    in_general="When your requests run out, wait for them to renew or move to a larger plan.",
    guest_has="Without an account you have {quota}.",
    plan_has="The {plan} plan has {quota}.",
    account_gives="An account gives you {quota}, starting now.",
    plan_gives="{plan} gives you {quota}, starting now.",
    largest="There is no larger plan on offer.",
    renews_in="Your quota renews in",
    plans="Plans",
    current="Your plan",
    suggested="Next step",
    sign_up="Create an account",
    choose="Upgrade to {plan}",
    go_back="Go back",
)

PORTUGUESE = Wording(
    language="pt-BR",
    language_name="Português",
    thousands=".",
    plan_names={ANON: "Visitante", FREE: "Grátis"},
    requests=("consulta", "consultas"),
    per={"day": "por dia", "month": "por mês"},
    unlimited="consultas ilimitadas",
    burst="Até {count} em {span}",
    no_account="Sem cadastro",
    no_charge="Sem custo",
    reached={"day": "Você chegou ao limite de hoje", "month": "Você chegou ao limite deste mês"},
    not_included="Este recurso exige outro plano",
    looking="Planos e limites",
    renewed="Sua cota foi renovada",
    carry_on="Você já pode continuar de onde parou.",
    in_general="Quando suas consultas acabarem, aguarde a renovação ou passe para um plano maior.",
    guest_has="Sem cadastro, você tem {quota}.",
    plan_has="O plano {plan} tem {quota}.",
    account_gives="Com uma conta, você tem {quota}, a partir de agora.",
    plan_gives="Com o {plan}, você tem {quota}, a partir de agora.",
    largest="Não há um plano maior à venda.",
    renews_in="Sua cota será renovada em",
    plans="Planos",
    current="Seu plano",
    suggested="Próximo passo",
    sign_up="Criar conta",
    choose="Assinar o {plan}",
    go_back="Voltar",
)

WORDINGS = {"en": ENGLISH, "pt": PORTUGUESE}


def choose_wording(asked: str, accept_language: str) -> Wording:
    """The language asked for, else the browser's favourite of ours, else English."""
    entries = [asked, *accept_language.split(",", _MAX_PREFERENCES)]
    matches = filter(None, (_PREFERENCE.fullmatch(entry[:100].lower()) for entry in entries))
    weights = [(match[1], float(match[2] or 1)) for match in matches if match[1] in WORDINGS]
    language, weight = max(weights, key=lambda entry: entry[1], default=("en", 1))
    return WORDINGS[language] if weight else ENGLISH
