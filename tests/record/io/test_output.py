import errno
import os
import stat

import pytest

from adaptbench.errors import UsageError
from adaptbench.record.io.output import Output


@pytest.fixture(params=["unnamed", "named", "unlinkable"])
def file(request, tmp_path, monkeypatch):
    """An earlier output, on file systems with and without unnamed files."""

    def refuse(*args, **kwargs):
        raise OSError(errno.EXDEV, "no links here")

    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "unlinkable":
        monkeypatch.setattr(os, "link", refuse)
    (tmp_path / "out").write_text("earlier")
    return tmp_path / "out"


def test_a_symlink_and_the_files_mode_survive(file):
    file.chmod(0o640)
    (link := file.with_name("link")).symlink_to(file.name)
    output = Output(link)
    assert file.read_text() == "earlier"
    output.write(b"new")
    assert link.is_symlink() and file.read_text() == "new" and stat.S_IMODE(file.stat().st_mode) == 0o640
    assert sorted(os.listdir(file.parent)) == [".adaptbench", "link", "out"]


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(file):
    def half():
        yield b"half"
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(UsageError, match="No space left"):
        Output(file).write(half())
    assert file.read_text() == "earlier" and os.listdir(file.parent) == ["out"]


def test_a_device_is_a_stream():
    assert Output(os.devnull).file is None


def test_a_descriptors_file_is_added_to_and_not_replaced(tmp_path):
    with open(tmp_path / "log", "ab", buffering=0) as log:
        log.write(b"before ")
        Output(f"/dev/fd/{log.fileno()}").write(b"output")
        log.write(b" after")
    assert (tmp_path / "log").read_text() == "before output after"


def test_a_reader_that_has_left_is_no_error():
    reader, writer = os.pipe()
    output = Output(f"/dev/fd/{writer}")
    os.close(reader)
    output.write(b"unread")
    os.close(writer)
    assert output.file is None


@pytest.mark.parametrize("name", [".", "new/", "no/out", "loop", "x" * 300, "a\0b", ""])
def test_what_cannot_be_written_is_refused_at_once(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    os.symlink("loop", "loop")
    with pytest.raises(UsageError, match="Cannot write"):
        Output(name)
    assert os.listdir() == ["loop"]
