"""Payment webhooks: from a signed delivery to a stored plan, credits or settlement."""
