"""Watching a folder tree, to know at each sync what is safely on the flash and what is not yet.

SQLite's writes and syncs come through an APSW VFS. Other files are compared before and after each call that
changes a folder. As POSIX allows, syncing a file does not make its name safe: only syncing its folder does.
"""

import os
import stat
from contextlib import suppress
from functools import partial

import apsw
import pytest

from tests.trials.power_cut import Cut, Inode, Move, Write, with_earlier_moves, written

SYNCS = ("fsync", "fdatasync")
_CHANGES = ("mkdir", "rename", "replace", "rmdir", "unlink", "symlink", "link", "chmod", "chown")


class Flash:
    """Use it in a `with`. What is under `root` by then counts as synced."""

    def __init__(self, root):
        self.root, self.cuts, self.promises = root, [], 0
        self._inodes, self._contents, self._live_names, self._moves = {}, {}, {}, []
        self._held = []
        self._patch = pytest.MonkeyPatch()

    def __enter__(self):
        self._top = self.root.stat().st_ino
        self._scan()
        self._names, self._moves = dict(self._live_names), []
        self._settle(list(self._inodes))
        for name in _CHANGES:
            self._patch.setattr(os, name, self._watched(getattr(os, name)))
        for name in SYNCS:
            self._patch.setattr(os, name, lambda descriptor: self.sync(os.fstat(descriptor).st_ino))
        self._patch.setattr(os, "pwrite", partial(self._write_at, os.pwrite))
        self._patch.setattr(os, "sync", lambda: self.sync(None))
        _VFS.flash = self
        self._patch.setattr(apsw, "Connection", partial(apsw.Connection, vfs="flash"))
        return self

    def __exit__(self, *_):
        self._patch.undo()
        _VFS.flash = None
        for descriptor in self._held:
            os.close(descriptor)

    def promise(self):
        """Someone has been told that a step is done."""
        self.promises += 1
        self._cut()

    def sync(self, number):
        """A cut just before a sync covers all moments since the last one: any of those writes may be lost."""
        self._cut()
        self._settle(list(self._inodes) if number is None else [number])

    def write(self, number, write):
        if number not in self._inodes:
            self._scan()
        if number in self._inodes:
            inode = self._inodes[number]
            self._inodes[number] = inode._replace(writes=(*inode.writes, write))
            self._contents[number] = written(self._contents[number], write)

    def _write_at(self, pwrite, descriptor, data, offset):
        self.write(os.fstat(descriptor).st_ino, Write(offset, data))
        return pwrite(descriptor, data, offset)

    def _cut(self):
        self._scan()
        self.cuts.append(
            Cut(self._top, dict(self._names), list(self._moves), dict(self._inodes), self.promises)
        )

    def _settle(self, numbers):
        for number in self._inodes.keys() & numbers:
            inode = self._inodes[number]
            self._inodes[number] = Inode(self._contents[number], inode.mode, (), inode.mode)
        inside = [move for move in self._moves if any(folder in numbers for folder, _ in move.names)]
        safe = with_earlier_moves(inside, self._moves)
        for move in safe:
            self._names |= move.names
        self._moves = [move for move in self._moves if move not in safe]

    def _watched(self, function):
        def watched(*args, **more):
            self._scan()
            function(*args, **more)
            self._scan()

        return watched

    def _scan(self):
        names = {}
        self._visit(str(self.root), names)
        gone = {place: number for place, number in self._live_names.items() if names.get(place) != number}
        for place, number in names.items():
            if self._live_names.get(place) != number:
                sources = [source for source in gone if gone[source] == number]
                self._moves.append(Move(dict.fromkeys(sources) | {place: number}))
                gone = {source: gone[source] for source in gone if source not in (*sources, place)}
        self._moves += [Move({place: None}, number) for place, number in gone.items() if place not in names]
        self._live_names = names

    def _visit(self, path, names):
        found = os.lstat(path)
        number, mode, content = found.st_ino, found.st_mode, b""
        if stat.S_ISDIR(mode):
            for name in sorted(os.listdir(path)):
                names[number, name] = self._visit(f"{path}/{name}", names)
        elif stat.S_ISLNK(mode):
            content = os.fsencode(os.readlink(path))
        else:
            with open(path, "rb") as file:
                content = file.read()
        if number not in self._inodes:
            # While it is held, no other file can get its number.
            self._held.append(os.open(path, os.O_PATH | os.O_NOFOLLOW))
            self._contents[number] = content if stat.S_ISLNK(mode) else b""
            self._inodes[number] = Inode(self._contents[number], mode, (), mode)
        self._inodes[number] = self._inodes[number]._replace(mode=mode)
        if content != (before := self._contents[number]):
            # Appending puts only the new bytes at risk. Any other change counts as writing the whole file.
            start = len(before) if content.startswith(before) else 0
            self.write(number, Write(start, content[start:]))
            self.write(number, Write(len(content), None))
        return number


class _File(apsw.VFSFile):
    def __init__(self, name, flags):
        # SQLite's own VFS syncs the folder along with the first sync of a journal that it may have created.
        self._may_be_new = bool(
            flags[0] & apsw.SQLITE_OPEN_CREATE and flags[0] & apsw.SQLITE_OPEN_MAIN_JOURNAL
        )
        super().__init__("", name, flags)
        self._path = name if isinstance(name, str) else name.filename()
        self._number = os.stat(self._path).st_ino

    def xWrite(self, data, offset):
        _VFS.flash.write(self._number, Write(offset, bytes(data)))
        super().xWrite(data, offset)

    def xTruncate(self, size):
        _VFS.flash.write(self._number, Write(size, None))
        super().xTruncate(size)

    def xSync(self, flags):
        _VFS.flash.sync(self._number)
        if self._may_be_new:
            self._may_be_new = False
            _VFS.flash.sync(os.stat(os.path.dirname(self._path)).st_ino)


class _Vfs(apsw.VFS):
    flash = None

    def xOpen(self, name, flags):
        return _File(name, flags)

    def xDelete(self, path, sync_folder):
        with suppress(FileNotFoundError):
            os.unlink(path)
        if sync_folder:
            self.flash.sync(os.stat(os.path.dirname(path)).st_ino)


_VFS = _Vfs("flash", "")
