"""The accessibility checker axe, on a page in the browser."""

from axe_playwright_python.base import AXE_SCRIPT

WCAG = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]}
# The whole report takes longer to carry out of the browser than to make.
_RUN = """async options => (await axe.run({...options, resultTypes: ["violations"]})).violations
    .map(each => [each.id, ...each.nodes.slice(0, 3).map(node => node.html)])"""


def violations(page, options=None):
    """Each rule that is broken, with the first elements that break it."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    return page.evaluate(_RUN, options or {})
