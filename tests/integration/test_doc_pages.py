"""The code on every page of the documentation runs. Some pages need other frameworks."""

import pytest
from test_docs import ROOT, run_page


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("*.md")), ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path):
    run_page(page, tmp_path)
