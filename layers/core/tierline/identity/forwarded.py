"""The Forwarded header of RFC 7239."""

import re
from itertools import islice

# Elements are found in the reversed text: a quote that a caller leaves open on the left must not
# swallow what the proxies added on the right.
_REVERSED_ELEMENT = re.compile(r'(?:"(?:"\\|[^"])*"|[^",])+')
_PARAMETER = re.compile(r'(?:^|;)\s*+([^=;]*+)=(?:"((?:\\.|[^"\\])*+)"|([^;]*+))')


def forwarded_for(header: str, most: int) -> list[str]:
    """The `for` of each of the last elements, in the header's order. "" where one has none."""
    found = islice(_REVERSED_ELEMENT.finditer(header[::-1]), most)
    elements = [match[0][::-1] for match in found if match[0].strip()]
    return [_node(element) for element in reversed(elements)]


def _node(element: str) -> str:
    parameters = _PARAMETER.findall(element)
    return next((quoted or bare for name, quoted, bare in parameters if name.lower() == "for"), "")
