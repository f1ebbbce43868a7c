import pytest

from kit import write


@pytest.fixture
def folder(index, tmp_path):
    """Makes `index` hold a folder "docs" with these files."""

    def ingest(files, model="none", **options):
        for name, text in files.items():
            write(tmp_path / "docs" / name, text)
        assert index.ingest(tmp_path / "docs", model=model, **options).failed == []
        return index

    return ingest
