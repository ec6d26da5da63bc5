"""Accounts: what is on record for each, the terms that follow, and how both are changed."""
