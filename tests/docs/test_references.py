"""Every link, anchor and path that the manual names exists."""

import re

import pytest
from support import ROOT

SCRATCH = ("build", "assay-out")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FOLDERS = "|".join(
    path.name for path in ROOT.iterdir() if path.is_dir() and path.name not in SCRATCH
)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links_of(page):
    links = re.findall(r"\]\(([^)]+)\)", re.sub("`[^`]*`", "", prose_of(page)))
    return [link for link in links if "://" not in link]


def anchors_of(page):
    """As GitHub derives them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("docs/*/*.md"))], ids=lambda x: x.name)
def test_links_anchors_and_paths_resolve(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
    for path in re.findall(rf"`((?:{FOLDERS})/[\w./-]*)[` ]", prose_of(page)):
        assert (ROOT / path).exists(), path


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links_of(PAGES[0])}
    assert set(PAGES[1:]) <= listed
