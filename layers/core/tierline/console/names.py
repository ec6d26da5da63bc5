"""What the console calls a plan or a quota: its label, and the name that commands take."""

from tierline.policy import Policy


def plan_name(policy: Policy, name: str) -> str:
    plan = policy.plans.get(name)
    return _with_label(name, plan.label.in_language("en") if plan else "")


def quota_name(policy: Policy, name: str) -> str:
    label = policy.quota_labels.get(name)
    return _with_label(name, label.in_language("en") if label else "")


def _with_label(name: str, label: str) -> str:
    return f"{label} ({name})" if label and label != name else name
