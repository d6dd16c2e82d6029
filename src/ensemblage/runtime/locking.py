"""One process at a time in a result folder. Importing this is instant."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ensemblage.exceptions import InputError

SCRATCH = ".partial."
"""How the name of a file or folder begins while it is being written."""
_LOCK = ".ensemblage.lock"
_MARKER = ".ensemblage.running"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system lets go of the lock if this one is killed.

    The folder is made if need be, and stays only if something is written into it.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file; --out names a folder")
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, made)
        try:
            abandoned = _take_lock(folder, stack)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            _remove(folder / _LOCK)
            _leave_marker(folder, stack)
            abandoned = True  # For all that can be told.
        for left in folder.glob(f"{SCRATCH}*") if abandoned else ():
            _remove(left)
        try:
            yield
        except OSError as error:
            if error.errno in _NO_ROOM and error.filename is None:
                error.filename = str(folder)
            raise


def _take_lock(folder: Path, stack: ExitStack) -> bool:
    """Lock the folder until the stack closes. Return whether its last holder was killed."""
    from filelock import FileLock, Timeout

    path = folder / _LOCK
    try:
        abandoned = path.stat() if path.exists() else None
        stack.enter_context(FileLock(path, timeout=0, fallback_to_soft=False))
        # Its last holder may just have removed the file, and a lock on that keeps no one out.
        held = os.path.samestat(abandoned or path.stat(), path.stat())
    except (Timeout, FileNotFoundError):
        held = False
    if not held:
        raise InputError(f"{folder} is in use by another ensemblage process")
    stack.callback(_remove, path)
    return abandoned is not None


def _leave_marker(folder: Path, stack: ExitStack) -> None:
    """Stand in for a lock on a file system that has none. A killed process leaves this behind."""
    path = folder / _MARKER
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise InputError(
            f"{folder} is in use by another ensemblage process, or one was killed there. Its file "
            f"system has no locks (flock) by which to tell; if none is running, delete {path}"
        ) from None
    stack.callback(_remove, path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
