"""Who on this machine may read the files that we write."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

GROUP, OTHERS = stat.S_IRWXG, stat.S_IRWXO
ALL_BUT_OWNER = GROUP | OTHERS

_HAS_MODES = os.name == "posix"
_ACCESS_LIST = "system.posix_acl_access"
# As a umask of 022 or 002 leaves them.
_USUAL_FILE_MODES, _USUAL_FOLDER_MODES = (0o644, 0o664), (0o755, 0o775)


@contextmanager
def created(path: Path, withheld: int = 0, like: Path | None = None) -> Iterator[BinaryIO]:
    """A new file, whose permissions are in place before anything is written to it.

    Args:
        withheld: Permissions that it does not get, unless someone has chosen them for `like`.
        like: A file that it replaces or continues. If that exists, it gets the same permissions.
    """
    original = like if _HAS_MODES and like and like.is_file() else None
    mode = 0o600 if original else 0o666 & ~withheld
    with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
        if original:
            _copy_access(original, file.fileno(), withheld if has_usual_access(original) else 0)
        yield file


def create(path: Path, withheld: int = 0, like: Path | None = None) -> None:
    """As `created`, for a file that another library fills."""
    with created(path, withheld, like):
        pass


def has_usual_access(path: Path) -> bool:
    """Whether it is this user's own, and nothing shows that someone chose who may use it."""
    if not _HAS_MODES:
        return False
    found = path.stat()
    usual_modes = _USUAL_FOLDER_MODES if path.is_dir() else _USUAL_FILE_MODES
    is_own = (found.st_uid, found.st_gid) == (os.geteuid(), os.getegid())
    return is_own and stat.S_IMODE(found.st_mode) in usual_modes and not _access_list(path)


def withheld_by(path: Path) -> int:
    """All permissions of the group, and of others, if they may not read this file or enter this folder."""
    mode = path.stat().st_mode
    group_may, others_may = (0o010, 0o001) if stat.S_ISDIR(mode) else (0o040, 0o004)
    if mode & others_may:
        return 0
    return OTHERS if mode & group_may else ALL_BUT_OWNER


def _copy_access(original: Path, descriptor: int, withheld: int) -> None:
    old = original.stat()
    mode = old.st_mode & 0o777 & ~withheld
    with suppress(OSError):  # only root may give a file away
        os.fchown(descriptor, old.st_uid, -1)
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
    if os.fstat(descriptor).st_gid != old.st_gid:  # what one group was granted must not pass to another
        mode = (mode & ~GROUP) | ((mode & OTHERS) << 3)
    with suppress(OSError):  # some file systems have no modes
        if access_list := _access_list(original):
            os.setxattr(descriptor, _ACCESS_LIST, access_list)
        os.fchmod(descriptor, mode)


def _access_list(path: Path) -> bytes | None:
    """What `setfacl` has granted, on Linux."""
    with suppress(OSError, AttributeError):
        return os.getxattr(path, _ACCESS_LIST)
    return None
