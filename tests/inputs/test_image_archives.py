import io
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from lightning_da import InputError
from lightning_da.inputs.media import archives
from tests.backbones.parts import class_folders, is_image_input, list_images


def archive(path, members):
    """``members`` are pairs of a name and its bytes, or of a name and the path that it links to."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, content in members:
                entry = zipfile.ZipInfo(name)
                if isinstance(content, Path):
                    entry.external_attr, content = stat.S_IFLNK << 16, str(content)
                zipped.writestr(entry, content, zipfile.ZIP_DEFLATED)
    else:
        with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as tarred:
            for name, content in members:
                item = tarfile.TarInfo(name)
                if isinstance(content, Path):
                    item.type, item.linkname, content = tarfile.SYMTYPE, str(content), b""
                item.size = len(content)
                tarred.addfile(item, io.BytesIO(content))
    return path


def unpacked(tmp_path):
    return [
        path
        for path in (tmp_path / "cache").rglob("*")
        if path.is_file() and not path.name.endswith((".lock", ".checksum"))
    ]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_reads_as_its_folder_and_is_unpacked_once(tmp_path, kind):
    paths = class_folders(tmp_path / "set/données")
    (tmp_path / "set/run.sh").write_text("stray")
    path = Path(shutil.make_archive(str(tmp_path / "photos"), kind, tmp_path / "set"))
    assert is_image_input(path)
    packed, plain = list_images(path, need_labels=True), list_images(tmp_path / "set", need_labels=True)
    assert (packed.ids, packed.labels) == (plain.ids, plain.labels)
    assert [each.read_bytes() for each in packed.paths] == [each.read_bytes() for each in paths]
    written = {each: each.stat().st_mtime_ns for each in unpacked(tmp_path)}
    assert set(written) == set(packed.paths)
    list_images(path, need_labels=True)
    assert {each: each.stat().st_mtime_ns for each in unpacked(tmp_path)} == written


@pytest.mark.parametrize("suffix", [".zip", ".tgz"])
class TestRefusals:
    @pytest.mark.parametrize("name", ["../../../out.png", "a/../../../../out.png", "..\\out.png", "C:/out.png", "{}"])
    def test_paths_that_leave_the_folder(self, tmp_path, suffix, name):
        path = archive(tmp_path / f"x{suffix}", [("ok.png", b"1"), (name.format(tmp_path / "out.png"), b"1")])
        with pytest.raises(InputError, match="points outside the archive"):
            list_images(path, need_labels=False)
        assert not list(tmp_path.rglob("*.png"))

    @pytest.mark.parametrize("name", ["door", "door.png"])
    def test_links(self, tmp_path, suffix, name):
        path = archive(tmp_path / f"x{suffix}", [(name, tmp_path), (f"{name}/out.png", b"1")])
        with pytest.raises(InputError, match="is a link"):
            list_images(path, need_labels=False)
        assert not list(tmp_path.rglob("*.png"))

    @pytest.mark.parametrize("name", ["zeros.png", "zeros.bin"])
    def test_bombs(self, tmp_path, monkeypatch, suffix, name):
        monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 2**20)
        path = archive(tmp_path / f"x{suffix}", [("ok.png", b"1"), (name, bytes(2**22))])
        with pytest.raises(InputError, match="unpacks to more than 1,048,576 bytes"):
            list_images(path, need_labels=False)
        assert not unpacked(tmp_path)

    def test_a_full_disk(self, tmp_path, monkeypatch, suffix):
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5))
        with pytest.raises(InputError, match=r"needs 6 bytes.*LIGHTNING_DA_CACHE"):
            list_images(archive(tmp_path / f"x{suffix}", [("a.png", bytes(6))]), need_labels=False)

    @pytest.mark.filterwarnings("ignore:Duplicate name")
    def test_a_name_used_twice(self, tmp_path, suffix):
        with pytest.raises(InputError, match=r"a\.png twice"):
            list_images(archive(tmp_path / f"x{suffix}", [("a.png", b"1"), ("a.png", b"2")]), need_labels=False)
        assert not unpacked(tmp_path)

    def test_an_archive_of_tables_is_not_images(self, tmp_path, suffix):
        assert not is_image_input(archive(tmp_path / f"x{suffix}", [("a.csv", b"1"), ("__MACOSX/._a.png", b"1")]))


@pytest.mark.parametrize(("suffix", "kept"), [(".zip", 100), (".tgz", 60), (".tar", 1024), (".tar", 1100), (".tar", 0)])
def test_a_cut_off_archive_is_never_taken_for_a_whole_one(tmp_path, suffix, kept):
    path = archive(tmp_path / f"x{suffix}", [(f"{number}.png", bytes(range(256))) for number in range(3)])
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=rf"x\{suffix} cannot be unpacked"):
        list_images(path, need_labels=False)
    assert not unpacked(tmp_path)


def test_a_flood_of_empty_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than"):
        list_images(archive(tmp_path / "x.tgz", [(f"{number}.png", b"") for number in range(300)]), need_labels=False)


def test_a_huge_tar_header_is_not_read(tmp_path):
    with pytest.raises(InputError, match="cannot be unpacked"):
        list_images(archive(tmp_path / "x.tgz", [("a" * 2**21 + ".png", b"1")]), need_labels=False)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?")])
def test_a_damaged_unpacked_copy_is_unpacked_again(tmp_path, damage):
    contents = [path.read_bytes() for path in class_folders(tmp_path / "set")]
    path = Path(shutil.make_archive(str(tmp_path / "photos"), "zip", tmp_path / "set"))
    damage(list_images(path, need_labels=True).paths[1])
    assert [each.read_bytes() for each in list_images(path, need_labels=True).paths] == contents
