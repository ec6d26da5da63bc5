"""The policy file: its model, its one loader, and what its routes and periods mean."""

from tierline.policy.loader import configured_policy, load_policy, parse_policy
from tierline.policy.model import ANON, FREE, Plan, Policy

__all__ = ["ANON", "FREE", "Plan", "Policy", "configured_policy", "load_policy", "parse_policy"]
