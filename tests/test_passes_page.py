"""docs/passes.md shows what the compiler does today."""

import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_page_is_current():
    page = runpy.run_path(str(DOCS / "show_passes.py"))["page"]()
    assert (DOCS / "passes.md").read_text(encoding="utf-8") == page, "run docs/show_passes.py"
