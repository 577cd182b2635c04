"""The code in docs/interop.md runs. It needs the frameworks, unlike that of the other pages."""

import test_docs


def test_the_code_on_the_page_runs(tmp_path):
    test_docs.test_the_code_on_a_page_runs(test_docs.ROOT / "docs" / "interop.md", tmp_path)
