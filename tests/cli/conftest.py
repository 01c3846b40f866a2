import pytest

pytest.register_assert_rewrite("command")


@pytest.fixture(autouse=True)
def _work_in_empty_folder(tmp_path, monkeypatch):
    """Lets each test name its files by short, relative paths."""
    monkeypatch.chdir(tmp_path)
