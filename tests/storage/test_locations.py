import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from occray.data.cache import open_store, staged_store
from occray.errors import OccrayError
from occray.storage import cache, lease, locate
from occray.storage.s3 import InS3


@pytest.fixture
def store_in_s3(store, bucket):
    with staged_store(bucket) as folder:
        shutil.copytree(store.path, folder, dirs_exist_ok=True)
    return bucket


def test_a_disk_and_s3_behave_alike(place):
    file = place / "runs" / "ünï code.txt"
    assert not file.is_file()
    with pytest.raises(FileNotFoundError):
        file.read()
    file.write(b"one")
    file.append(b"two")
    (file.parent / ".hidden").write(b"")
    assert [file.read(offset) for offset in (0, 3, 6)] == [b"onetwo", b"two", b""]
    assert {name: listed.size for name, listed in file.parent.files().items()} == {file.name: 6}
    assert place.files() == {}
    file.delete()
    file.delete()
    assert not file.is_file()


def test_a_wrong_key_or_url_is_an_error_that_shows_no_secret(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    with pytest.raises(PermissionError, match="credentials") as refused:
        bucket.files()
    with pytest.raises(OccrayError, match="s3://BUCKET") as unknown:
        locate("s3://ann:hunter2@faces/run")
    assert "hunter2" not in f"{refused.value} {unknown.value}"


def test_of_commands_that_start_together_one_gets_the_lease(bucket):
    def try_to_hold(_):
        with suppress(OccrayError):
            holders.enter_context(bucket.held())
            return True
        return False

    with ExitStack() as holders, ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(try_to_hold, range(8))) == 1
    with bucket.held():
        assert (bucket / ".lease").is_file()


def test_a_dead_holder_loses_the_lease(bucket, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1)
    (bucket / ".lease").write(b"never renewed")
    with bucket.held():
        assert (bucket / ".lease").read() != b"never renewed"


def test_workers_that_start_together_download_a_store_once(store, store_in_s3, monkeypatch):
    downloads, download = [], InS3.download
    monkeypatch.setattr(InS3, "download", lambda self, file: (downloads.append(self.name), download(self, file)))
    rows = np.array([0, 319, 7])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: open_store(store_in_s3).read(rows), range(4))) == [store.read(rows)] * 4
    assert sorted(downloads) == sorted(store_in_s3.files())


def test_a_store_that_does_not_fit_the_cache_is_refused_before_it_is_copied(store_in_s3, monkeypatch):
    opened = open_store(store_in_s3)
    monkeypatch.setattr(cache, "SPARE_BYTES", shutil.disk_usage(cache.cache_root()).total)
    with pytest.raises(OSError, match="OCCRAY_CACHE") as raised:
        opened.read(np.array([0]))
    assert raised.value.errno == errno.ENOSPC
    assert not list(opened.path.glob("faces-*"))


def test_an_upload_that_breaks_is_not_a_store_and_can_be_repeated(store, bucket, monkeypatch):
    def upload():
        with staged_store(bucket) as folder:
            shutil.copytree(store.path, folder, dirs_exist_ok=True)

    with monkeypatch.context() as broken:
        real = InS3.upload
        broken.setattr(InS3, "upload", lambda self, file: real(self, file / "x" if "00001" in file.name else file))
        with pytest.raises(NotADirectoryError):
            upload()
    with pytest.raises(OccrayError, match="not a store"):
        open_store(bucket)
    upload()
    open_store(bucket).check_whole()
