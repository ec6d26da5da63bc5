"""The metrics that the Lambda functions emit and a report reads back."""

NAMESPACE = "tierline"
DENIED, WOULD_DENY = "Denied", "WouldDeny"  # by plan
NO_PLAN = "(none)"  # the dimension for requests that no quota applied to; no plan has this name
OF_REASON = {
    "quota": "OverQuota",
    "burst": "OverBurst",
    "rate": "OverRate",
    "blocked": "Blocked",
    "path": "AmbiguousPath",
}
