"""Writes files that appear whole, and that nobody can read who cannot read their sources."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Permission:
    """Who may read and write one file."""

    mode: int
    group: int | None
    """None where the group's bits do not speak for one group, as under an access list."""

    def widest_mode(self, group: int) -> int:
        """For a file that belongs to that group. Its owner's rights are never limited."""
        return 0o700 | self.mode & (0o077 if group == self.group or self.mode & 0o004 else 0o007)


def permissions_of(paths: Iterable[Path]) -> tuple[Permission, ...]:
    """A folder stands for its files too."""
    found = []
    for path in paths:
        for file in (path, *filter(Path.is_file, path.iterdir())) if path.is_dir() else (path,):
            info = file.stat()
            found.append(Permission(info.st_mode & 0o777, None if _has_access_list(file) else info.st_gid))
    return tuple(found)


def _has_access_list(path: Path) -> bool:
    try:
        return "system.posix_acl_access" in os.listxattr(path)
    except OSError:
        return False


@contextmanager
def staged(target: Path, sources: Iterable[Permission]) -> Iterator[Path]:
    """A path like `target` in a private folder. It and the files written beside it then move to `target`'s folder."""
    with tempfile.TemporaryDirectory(prefix="onnx-opt-", dir=target.parent) as folder:
        yield Path(folder, target.name)
        # The model comes after its data.
        moves = {file: target.with_name(file.name) for file in sorted(Path(folder).iterdir(), reverse=True)}
        replaced = [path for path in moves.values() if path.exists()]
        for path in replaced:
            if not path.is_file():
                raise ValueError(f"{path}: is not a regular file")
        limits = (*sources, *permissions_of(replaced))
        for file in moves:
            info = file.stat()
            mode = info.st_mode & 0o777
            for limit in limits:
                mode &= limit.widest_mode(info.st_gid)
            # Some file systems have no modes.
            with suppress(OSError):
                file.chmod(mode)
            _sync(file)
        for file, path in moves.items():
            file.replace(path)
    # A folder that can be written need not be readable.
    with suppress(OSError):
        _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
