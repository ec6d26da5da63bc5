"""The account page: a customer's plan, quotas, credits and keys."""
