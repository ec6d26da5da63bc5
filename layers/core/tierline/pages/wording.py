"""The limit page's words in each language, and the choice between them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tierline.policy import ANON, FREE, Plan, Policy
from tierline.policy.model import Quota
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
    per_seat: str
    unlimited: str
    unlimited_units: str
    burst: str
    no_account: str
    no_charge: str
    reached: Mapping[PeriodKind, str]
    not_included: str
    looking: str
    renewed: str
    ready: str
    carry_on: str
    blocked: str
    ask_support: str
    in_general: str
    guest_has: str
    plan_has: str
    account_gives: str
    plan_gives: str
    largest: str
    more_seats: str
    or_credits: str
    renews_in: str
    renews_on_billing: str
    plans: str
    packs: str
    about_packs: str
    current: str
    suggested: str
    sign_up: str
    sign_in: str
    choose: str
    buy: str
    go_back: str

    def name_of(self, plan: Plan) -> str:
        return self.plan_names.get(plan.name, plan.name[0].upper() + plan.name[1:])

    def number(self, count: int) -> str:
        return f"{count:,}".replace(",", self.thousands)

    def counting(self, policy: Policy, quota: str | None = None) -> "Wording":
        """These words with the policy's unit in them. A named quota's unit is its name."""
        if unit := quota or policy.unit.in_language(self.language):
            unlimited = self.unlimited_units.format(unit=unit)
            return self._replace(requests=(unit, unit), unlimited=unlimited)
        return self

    def amount(self, units: int) -> str:
        return f"{self.number(units)} {self.requests[units != 1]}"

    def unit_of(self, plan: Plan, quota: str | None = None) -> str:
        units, period = plan.quota_named(quota)
        return f"{self.requests[units != 1]} {self.per[period]}{self.per_seat * plan.per_seat}"

    def quota_of(self, plan: Plan, quota: str | None = None) -> str:
        units = plan.quota_named(quota).units
        if units is None:
            return self.unlimited
        return f"{self.number(units)} {self.unit_of(plan, quota)}"

    def in_all(self, quota: Quota) -> str:
        """What one account has, whatever its plan says of seats."""
        if quota.units is None:
            return self.unlimited
        return f"{self.amount(quota.units)} {self.per[quota.period]}"

    def price_of(self, plan: Plan) -> str:
        unpriced = {ANON: self.no_account, FREE: self.no_charge}
        return plan.price.in_language(self.language) or unpriced.get(plan.name, "")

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
    per_seat=" per seat",
    unlimited="unlimited requests",
    unlimited_units="unlimited {unit}",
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
    ready="You are no longer at your limit",
    carry_on="You can carry on where you left off.",
    blocked="Your access is suspended",
    ask_support="If you think that this is a mistake, contact support.",
    in_general="When your quota runs out, wait for it to renew or move to a larger plan.",
    guest_has="Without an account you have {quota}.",
    plan_has="The {plan} plan has {quota}.",
    account_gives="An account gives you {quota}, starting now.",
    plan_gives="{plan} gives you {quota}, starting now.",
    largest="There is no larger plan on offer.",
    more_seats="Each seat that you add gives you more.",
    or_credits="Credits let you carry on now.",
    renews_in="Your quota renews in",
    renews_on_billing="Your quota renews on your billing date.",
    plans="Plans",
    packs="Credits",
    about_packs="You pay once. Credits are used when your quota runs out, and never expire.",
    current="Your plan",
    suggested="Next step",
    sign_up="Create an account",
    sign_in="Sign in",
    choose="Upgrade to {plan}",
    buy="Buy {amount}",
    go_back="Go back",
)

PORTUGUESE = Wording(
    language="pt-BR",
    language_name="Português",
    thousands=".",
    plan_names={ANON: "Visitante", FREE: "Grátis"},
    requests=("consulta", "consultas"),
    per={"day": "por dia", "month": "por mês"},
    per_seat=" por licença",
    unlimited="consultas ilimitadas",
    unlimited_units="{unit} sem limite",
    burst="Até {count} em {span}",
    no_account="Sem cadastro",
    no_charge="Sem custo",
    reached={"day": "Você chegou ao limite de hoje", "month": "Você chegou ao limite deste mês"},
    not_included="Este recurso exige outro plano",
    looking="Planos e limites",
    renewed="Sua cota foi renovada",
    ready="Você não está mais no limite",
    carry_on="Você já pode continuar de onde parou.",
    blocked="Seu acesso está suspenso",
    ask_support="Se você acha que é um engano, fale com o suporte.",
    in_general="Quando sua cota acabar, aguarde a renovação ou passe para um plano maior.",
    guest_has="Sem cadastro, você tem {quota}.",
    plan_has="O plano {plan} tem {quota}.",
    account_gives="Com uma conta, você tem {quota}, a partir de agora.",
    plan_gives="Com o {plan}, você tem {quota}, a partir de agora.",
    largest="Não há um plano maior à venda.",
    more_seats="Cada licença a mais aumenta a sua cota.",
    or_credits="Com créditos, você continua agora.",
    renews_in="Sua cota será renovada em",
    renews_on_billing="Sua cota será renovada na data da cobrança.",
    plans="Planos",
    packs="Créditos",
    about_packs="Você paga uma vez. Os créditos são usados quando a cota acaba e não expiram.",
    current="Seu plano",
    suggested="Próximo passo",
    sign_up="Criar conta",
    sign_in="Entrar",
    choose="Assinar o {plan}",
    buy="Comprar {amount}",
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
