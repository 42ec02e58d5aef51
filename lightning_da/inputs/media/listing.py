"""Which images or sounds a folder or a list file holds, and their labels."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from lightning_da.core.errors import InputError
from lightning_da.inputs.media.medium import Medium

MAX_FILES = 5_000_000
MAX_LIST_BYTES = 2**30
LIST_SUFFIXES = (".txt", ".lst", ".list")

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
_TABLE_CELLS = re.compile(r"[-+.,\deE]+(\s+[-+.,\deE]+)+")


@dataclass(frozen=True)
class Listing:
    paths: list[Path]
    ids: list[str]
    """The paths as the user knows them: within the folder or archive, or as the list gives them."""
    labels: list[str] | list[int] | list[float] | None


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def files_in(folder: Path, medium: Medium, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file of this medium at any depth. Links are followed, except back to a folder that is being read."""
    if (real := folder.resolve()) in ancestors:
        return
    try:
        with os.scandir(folder) as entries:
            visible = [(entry.name, entry.is_dir()) for entry in entries if not is_hidden(entry.name)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read ({error.strerror}). Fix that, or move it away.") from None
    for name, is_folder in visible:
        if is_folder:
            yield from files_in(folder / name, medium, (*ancestors, real))
        elif medium.includes(name):
            yield folder / name


def list_folder(folder: Path, medium: Medium, shown: Path, need_labels: bool) -> Listing:
    """The files in order of their paths. Their classes are the folders at the first level where these differ.

    ``shown`` is what messages call the folder, which may be an unpacked archive.
    """
    found = {}
    for path in files_in(folder, medium):
        # A name that is not valid text could not be written to predictions.csv.
        found[os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")] = path
        check_count(len(found), shown)
    ids = _readable(sorted(found), medium, shown)
    if not ids:
        endings = ", ".join(sorted(medium.suffixes))
        raise InputError(f"{shown} holds no {medium.noun}s. They are known by their endings: {endings}.")
    depth = shared_depth(ids)
    below = [PurePosixPath(name).parts[depth:] for name in ids]
    if (problem := _why_unlabelled(ids, below, medium)) and need_labels:
        raise InputError(f"{shown}{problem}")
    # macOS spells an accent as two characters, which would make one class into two.
    labels = None if problem else [unicodedata.normalize("NFC", parts[0]) for parts in below]
    return Listing([found[name] for name in ids], ids, labels)


def _why_unlabelled(ids: list[str], below: list[tuple[str, ...]], medium: Medium) -> str | None:
    loose = [name for name, parts in zip(ids, below, strict=True) if len(parts) == 1]
    if len(loose) == len(ids):
        return (
            f" has all its {medium.noun}s in one folder, so they have no labels. Put them in one folder for each "
            "class (at least two), or give a text file with a path and a label on each line."
        )
    if loose:
        return f": {loose[0]} lies beside the class folders, so has no label. Move it into one."
    names = sorted({parts[0] for parts in below})
    if all(name.lower() in _SPLITS for name in names) and any(len(parts) > 2 for parts in below):
        return f" holds the splits {', '.join(names)}, which are not classes. Give the folder of one of them."
    return None


def shared_depth(ids: list[str]) -> int:
    """How many folders lie above all these files, such as the one that an archive wraps them in."""
    return len(Path(os.path.commonpath({os.path.dirname(name) for name in ids})).parts)


def _readable(names: list[str], medium: Medium, shown: Path) -> list[str]:
    """``names`` without those that lie beside a readable copy, as a camera's raw files do."""
    split = [os.path.splitext(name) for name in names]
    stems = {stem for stem, suffix in split if suffix.lower() in medium.suffixes}
    for stem, suffix in split:
        if stem not in stems:
            raise unreadable(f"{shown}: {stem}{suffix}", medium)
    return [stem + suffix for stem, suffix in split if suffix.lower() in medium.suffixes]


def unreadable(place: object, medium: Medium) -> InputError:
    return InputError(f"{place} is in a format that cannot be read. Convert it to {medium.usual_formats}.")


def check_count(count: int, shown: Path) -> None:
    if count > MAX_FILES:
        raise InputError(f"{shown} holds more than {MAX_FILES:,} files, the limit. Use a part of it.")


def _lines(content: bytes) -> Iterator[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments."""
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = content.decode("utf-16", errors="replace")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield number, line.strip()


def _list_line(medium: Medium) -> re.Pattern[str]:
    endings = "|".join(re.escape(suffix) for suffix in sorted(medium.suffixes | medium.unreadable))
    return re.compile(rf'"?(?P<path>.+(?:{endings}))"?(?:\s+(?P<label>.+))?', re.IGNORECASE)


def is_list_file(path: Path, medium: Medium) -> bool:
    """Whether the first line is a file's path and at most a label. A table may begin with a file name too."""
    if path.suffix.lower() not in LIST_SUFFIXES:
        return False
    with path.open("rb") as file:
        _, first = next(_lines(file.read(2**14)), (0, ""))
    match = _list_line(medium).fullmatch(first)
    return not (
        match is None
        or re.search(r"\t|[,;].*[,;]", match["path"])
        or _TABLE_CELLS.match(match["path"])
        or _TABLE_CELLS.match(match["label"] or "")
        or "\t" in (match["label"] or "")
    )


def list_file(path: Path, medium: Medium, need_labels: bool, root: Path | None = None) -> Listing:
    """Lines of ``<path> <label>`` or ``<path>``. Paths start at ``root``, or at the list's folder or the one above."""
    if path.stat().st_size > MAX_LIST_BYTES:
        raise InputError(f"{path} is larger than {MAX_LIST_BYTES:,} bytes, the limit for a list. Use a part of it.")
    entries, pattern = [], _list_line(medium)
    for number, line in _lines(path.read_bytes()):
        if (match := pattern.fullmatch(line)) is None:
            raise InputError(f'{path}, line {number}: "{line[:80]}" is not a file\'s path and a label. Fix the line.')
        entries.append((number, match["path"], match["label"]))
        check_count(len(entries), path)
    if not entries:
        raise InputError(f"{path} lists no {medium.noun}s. Give a path and a label on each line.")
    unlabelled = [number for number, _, label in entries if label is None]
    if unlabelled and (need_labels or len(unlabelled) < len(entries)):
        raise InputError(f"{path}, line {unlabelled[0]}: the label is missing. Add it after the path and a space.")

    relative = [name.replace("\\", "/") for _, name, _ in entries]
    if root is None:
        folders = [path.absolute().parent, path.absolute().parent.parent]
        base = max(folders, key=lambda folder: _count_found(folder, relative))
        advice = "Paths start at the list's folder or at the one above it; fix the line, or set data.image_root=FOLDER."
    else:
        base, relative = root.absolute(), _below_root(path, medium, root.absolute(), relative)
        advice = "Fix the line, or set data.image_root to the folder in which the paths, or their ends, start."
    for (number, _, _), name in zip(entries, relative, strict=True):
        if not os.path.isfile(base / name):
            raise InputError(f"{path}, line {number}: there is no {medium.noun} at {base / name}. {advice}")
    labels = None if unlabelled else _typed([label for _, _, label in entries])
    return Listing([base / name for name in relative], [name for _, name, _ in entries], labels)


def _count_found(folder: Path, names: list[str]) -> int:
    return sum(os.path.isfile(folder / name) for name in names[:20])


def _below_root(path: Path, medium: Medium, root: Path, names: list[str]) -> list[str]:
    """``names`` without as many of the folders that they all begin with as ``root`` stands for."""
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Set data.image_root to the folder that holds the files.")
    parts = [PurePosixPath(name.lstrip("/")).parts for name in names]
    shared = parts[0][: shared_depth(["/".join(each) for each in parts])]
    depth = max(range(len(shared) + 1), key=lambda n: _count_found(root, ["/".join(each[n:]) for each in parts[:20]]))
    below = ["/".join(each[depth:]) for each in parts]
    # Domains often have the same file names, and one's folder must not stand for the other's.
    if depth and _count_found(beside := root.parent / shared[depth - 1], below) and not beside.samefile(root):
        raise InputError(
            f"{path} lists the {medium.noun}s of {beside}, not of {root}. Set data.image_root={root.parent}."
        )
    return below


def _typed(labels: list[str]) -> list[str] | list[int]:
    """Integers only if they would be written back as given, which 007 would not."""
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in set(labels))
    return [int(label) for label in labels] if whole else labels
