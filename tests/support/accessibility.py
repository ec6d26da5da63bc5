"""axe-core's verdict on a page, as it stands in the browser. `make test` installs axe-core."""

from tests.support.servers import ROOT, not_installed

_AXE = ROOT / ".venv/node_modules/axe-core/axe.min.js"
_RUN = "axe.run({preload: false, resultTypes: ['violations']}).then(found => found.violations)"


def violations(page):
    """A line for each element that breaks a rule of WCAG 2 AA, or of good practice."""
    if not _AXE.exists():
        not_installed("axe-core")
    if not page.evaluate("'axe' in window"):
        page.evaluate(_AXE.read_text(encoding="utf-8"))  # a script tag would breach the page's CSP
    return [
        f"{rule['id']}: {node['html']} {node['failureSummary']}"
        for rule in page.evaluate(_RUN)
        for node in rule["nodes"]
    ]
