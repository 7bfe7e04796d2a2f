"""One moment at which the power may fail, and the trees that it may leave behind."""

import os
import shutil
import stat
from dataclasses import dataclass
from typing import NamedTuple

SECTOR_BYTES = 512


class Write(NamedTuple):
    offset: int
    # None makes `offset` the file's size.
    data: bytes | None


class Inode(NamedTuple):
    synced_content: bytes
    synced_mode: int
    writes: tuple
    mode: int


@dataclass(eq=False)
class Move:
    """A creation, rename or removal, which happens whole or not at all."""

    # By (folder, name): the inode that is there afterwards, or None.
    names: dict
    removed: int | None = None

    def needs(self, earlier):
        return any(place in self.names or place[0] == self.removed for place in earlier.names)


class Cut(NamedTuple):
    top: int
    names: dict
    moves: list
    inodes: dict
    promises: int

    def lay_down(self, root, fate):
        names = dict(self.names)
        for move in with_earlier_moves([move for move in self.moves if fate.keeps_name()], self.moves):
            names |= move.names
        shutil.rmtree(root)
        self._build(str(root), self.top, names, fate)

    def _build(self, path, number, names, fate):
        inode = self.inodes[number]
        if stat.S_ISLNK(inode.mode):
            os.symlink(inode.synced_content, path)
            return
        if stat.S_ISDIR(inode.mode):
            os.mkdir(path)
            for (folder, name), child in names.items():
                if folder == number and child is not None:
                    self._build(f"{path}/{name}", child, names, fate)
        else:
            content = inode.synced_content
            for write in inode.writes:
                for piece in fate.pieces_of(write):
                    content = written(content, piece)
            with open(path, "wb") as file:
                file.write(content)
        os.chmod(path, stat.S_IMODE(inode.mode if fate.keeps_mode() else inode.synced_mode))


class Plain(NamedTuple):
    """All unsynced names are kept or all are lost, and likewise all unsynced content."""

    names: bool
    content: bool

    def keeps_name(self):
        return self.names

    def keeps_mode(self):
        return self.content

    def pieces_of(self, write):
        return [write] if self.content else []


class Torn:
    """Each unsynced write is by chance kept, lost, cut short, missing sectors, or turned into noise."""

    def __init__(self, chance):
        self._chance, self._damage = chance, chance.choice([0.1, 0.5, 0.9])

    def keeps_name(self):
        return self._chance.random() > self._damage

    keeps_mode = keeps_name

    def pieces_of(self, write):
        chance, (offset, data) = self._chance, write
        if chance.random() > self._damage:
            return [write]
        harm = chance.choice(["lost", "short", "sectors", "noise"]) if data else "lost"
        if harm == "short":
            return [Write(offset, data[: chance.randrange(len(data))])]
        if harm == "sectors":
            starts = [at for at in range(0, len(data), SECTOR_BYTES) if chance.random() < 0.5]
            return [Write(offset + at, data[at : at + SECTOR_BYTES]) for at in starts]
        return [Write(offset, chance.randbytes(len(data)))] if harm == "noise" else []


def written(content, write):
    head = content[: write.offset].ljust(write.offset, b"\0")
    return head if write.data is None else head + write.data + content[write.offset + len(write.data) :]


def with_earlier_moves(chosen, moves):
    """In order. No file system keeps a move without the earlier ones that made it possible."""
    kept = []
    for move in reversed(moves):
        if move in chosen or any(later.needs(move) for later in kept):
            kept.append(move)
    return kept[::-1]
