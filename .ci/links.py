"""Refuses a link in the manual that leads nowhere, or out of the book, and a page that the book's contents lack."""

import re
import sys
from pathlib import Path

BOOK = Path("docs").resolve()


def prose(page: Path) -> str:
    """A page's text, less its blocks of code."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def works(page: Path, link: str) -> bool:
    file, _, anchor = link.partition("#")
    target = (page.parent / file).resolve() if file else page
    leaves_book = page.is_relative_to(BOOK) and not target.is_relative_to(BOOK)
    return target.exists() and not leaves_book and (not anchor or anchor in anchors(target))


def faults() -> list[str]:
    chapters = sorted(BOOK.glob("*.md"))
    contents = (BOOK / "SUMMARY.md").read_text() + "(SUMMARY.md)"
    found = [f"SUMMARY.md lacks {page.name}" for page in chapters if f"({page.name})" not in contents]
    for page in [*chapters, *sorted(BOOK.parent.glob("*.md"))]:
        links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
        found += [f"{page.name} has a broken link to {link}" for link in links if not works(page, link)]
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
