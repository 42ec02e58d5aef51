"""Checksums of stored files, which torch and NumPy write but do not always read."""

import zipfile
from pathlib import Path

_ZIP = b"PK\x03\x04"
_FOLDER_ATTRIBUTE = 0x10


def is_damaged_zip(path: Path) -> bool:
    """Whether a checkpoint or an .npz file is cut off or fails its checksums. Other kinds of file have none to fail."""
    with path.open("rb") as file:
        if file.read(len(_ZIP)) != _ZIP:
            return False
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                # torch reads nothing into a tensor whose record is marked as a folder.
                marked = any(each.external_attr & _FOLDER_ATTRIBUTE and each.file_size for each in members)
                if marked or len({each.filename for each in members}) < len(members):
                    return True
                # After torch.serialization.set_crc32_options(False), every checksum is written as 0.
                return any(each.CRC for each in members) and bool(archive.testzip())
        except MemoryError:
            raise
        except Exception:  # a damaged archive fails in many ways
            return True
