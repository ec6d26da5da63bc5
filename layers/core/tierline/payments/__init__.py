"""All that a payment provider needs. docs/guides/writing-a-provider.md shows how to write one."""

from tierline.accounts.arguments import units as whole_number
from tierline.accounts.entitlements import ANY_PRICE, MAX_SEATS, Entitlement
from tierline.accounts.news import (
    Billing,
    Charge,
    Cycle,
    FailedRefund,
    PaymentNews,
    SubscriptionNews,
)
from tierline.accounts.payers import is_reference
from tierline.accounts.purchases import pack_added, pack_returned
from tierline.counting.terms import FOREVER
from tierline.errors import SettingsError
from tierline.identity.callers import Account, user_id
from tierline.payments.api import Api, ApiSpec, Fetched
from tierline.payments.delivery import (
    Change,
    Credits,
    Delivery,
    Provider,
    Reading,
    Rejected,
    TrueCost,
    amount_in,
    any_matches,
    as_object,
    check_timestamp,
    field,
    id_in,
    moment_in,
    type_of,
)
from tierline.payments.on_record import Kept, OnRecord
from tierline.policy import Policy
from tierline.runtime.clock import DAY, HOUR, MINUTE, SECOND, millis, parse_time

__all__ = [
    "ANY_PRICE",
    "DAY",
    "FOREVER",
    "HOUR",
    "MAX_SEATS",
    "MINUTE",
    "SECOND",
    "Account",
    "Api",
    "ApiSpec",
    "Billing",
    "Change",
    "Charge",
    "Credits",
    "Cycle",
    "Delivery",
    "Entitlement",
    "FailedRefund",
    "Fetched",
    "Kept",
    "OnRecord",
    "PaymentNews",
    "Policy",
    "Provider",
    "Reading",
    "Rejected",
    "SettingsError",
    "SubscriptionNews",
    "TrueCost",
    "amount_in",
    "any_matches",
    "as_object",
    "check_timestamp",
    "field",
    "id_in",
    "is_reference",
    "millis",
    "moment_in",
    "pack_added",
    "pack_returned",
    "parse_time",
    "type_of",
    "user_id",
    "whole_number",
]
