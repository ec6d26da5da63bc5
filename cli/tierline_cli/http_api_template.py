"""The template for `init --http-api`: the backend takes the authorizer's place, and its role."""

import re

_ENTRY = re.compile(r"^(?:  #.*\n)*  (\w+):.*\n(?:\n*   .*\n)*", re.MULTILINE)
_VARIABLES = "        Variables:\n"
_POLICIES = "      Policies:\n"
_SETTLING = "        - !Ref SettlePolicy  # `protect` refunds and settles\n"
_REWORDED = {
    "Type: Api\n": "Type: HttpApi\n",
    "RestApiId:": "ApiId:",
    # tierline's own functions read the events of a REST API, which is the format 1.0.
    "Auth: {Authorizer: NONE}": 'PayloadFormatVersion: "1.0"',
    "Authorizer errors, 401s included": "Backend errors",
    "Authorizer": "Backend",
    "authorizer": "backend",
}


def for_http_api(template: str, backend: str, replacements: str) -> str:
    """`backend` is that entry as far as its own variables. The authorizer's follow them."""
    entries = _entries(template)
    for name in ("Backend", "BackendLogs", "AuthorizerArn"):
        template = re.sub(f"{re.escape(entries[name])}\n?", "", template)
    template = template.replace(entries["Api"], "  Api:\n")
    for old, new in _REWORDED.items():
        template = template.replace(old, new)
    inherited = _entries(template)["Backend"].partition(_VARIABLES)[2]
    inherited = inherited.replace(_POLICIES, _POLICIES + _SETTLING)
    ours = _entries(replacements) | {"Backend": backend + inherited}
    return _ENTRY.sub(lambda entry: ours.get(entry[1], entry[0]), template)


def _entries(text: str) -> dict[str, str]:
    """Each parameter, resource and output by its name, with the comment above it."""
    return {entry[1]: entry[0] for entry in _ENTRY.finditer(text)}
