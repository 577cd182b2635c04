"""What earlier releases pickled and exported still opens, and gives the same numbers."""

import re

import pytest
from releases.replay import HERE, check, needs_integration, stored

RELEASES = stored(lambda file: not needs_integration(file))


@pytest.mark.parametrize("release", RELEASES)
def test_pickles_and_exported_modules(release):
    check(release, RELEASES[release])


@pytest.mark.parametrize("release", RELEASES)
def test_every_file_has_its_numbers_and_no_absolute_path(release):
    files = {f"{path.parent.name}/{path.name}": path.read_bytes() for path in (HERE / release).glob("*/*.*")}
    assert files.keys() == stored(bool)[release].keys()
    assert [name for name, content in files.items() if re.search(rb"(?<![\w.])/\w+/\w", content)] == []
