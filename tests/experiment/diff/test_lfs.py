"""Git LFS need not be installed for these: its store is only files."""

import hashlib

import pytest

from tests.support.repositories import BENCHMARK

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"


def pointer_to(text):
    return POINTER.format(hashlib.sha256(text.encode()).hexdigest(), len(text))


@pytest.fixture
def large(empty):
    """Its time is the size of data.bin."""
    empty.write(".gitattributes", "*.bin filter=lfs")
    for name in ("data.bin", "unused.bin"):
        empty.write(name, pointer_to(name * 100))
    empty.write("bench_it.py", BENCHMARK)
    empty.write("mylib.py", "SECS = len(open('data.bin').read()) * 1e-6")
    empty.commit()
    empty.write("unused.bin", "fetched")
    return empty


def test_the_revision_gets_the_contents_that_were_fetched(large):
    oid = hashlib.sha256(b"data.bin" * 100).hexdigest()
    large.write("data.bin", "data.bin" * 200)
    error = large.run("main", ".", expect=2).stderr
    assert "data.bin, which is a Git LFS pointer in the revision. Run git lfs fetch origin" in error
    large.write(f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}", "data.bin" * 100)
    assert large.ratios("main", ".") == {"work": 2}


def test_a_pointer_in_the_working_tree_is_not_timed(large):
    assert "pointer in the working tree. Run git lfs pull" in large.run("main", ".", expect=2).stderr
