import pytest

from adaptbench import UsageError
from adaptbench.suite.config import Config, read_config

TEXT = """[tool.adaptbench]
paths = ["benches"]
json_out = "out/run.json"
csv_out = "-"
size = "1KiB"

[tool.adaptbench.options]
alpha = 3
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_paths_are_relative_to_the_file_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "pyproject.toml").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    (tmp_path / "a/b").mkdir(parents=True)
    settings = {"json_out": str(tmp_path / "out/run.json"), "csv_out": "-", "size": 1024}
    assert read_config(tmp_path / "a/b") == Config(settings, [tmp_path / "benches"], {"alpha": 3})


def test_the_nearest_file_decides(tmp_path):
    (tmp_path / "pyproject.toml").write_text(TEXT)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/pyproject.toml").write_text("[project]\nname = 'inner'")
    assert read_config(tmp_path / "inner") == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"[tool.adaptbench]\nmin-secs = 1", "Did you mean min_secs"),
        (b"[tool.adaptbench]\npath = 'a'", "Did you mean paths"),
        (b"[tool.adaptbench]\nmin_secs = nan", "min_secs must be"),
        (b"[tool.adaptbench]\npaths = [1]", "paths must be"),
        (b"[tool.adaptbench]\noptions = 1", "options must be a table"),
        (b"[tool]\nadaptbench = 1", "must be a table"),
        (b"[tool.adaptbench]\nhot = \n", "not valid TOML.*line 2"),
        ("# размер".encode("cp1251"), "not Unicode text: the byte 0xF0 after '# '"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_bytes(text)
    with pytest.raises(UsageError, match=f"pyproject.toml.*{message}"):
        read_config(tmp_path)
