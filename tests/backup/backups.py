"""What the tests of backup and restore share."""

import os
import subprocess

from edgeconsole.backup import archive, restore, sealed
from edgeconsole.store.folder import Folder
from tests.support.sample import PASSPHRASE


def take(box):
    path = box.root / "sample.backup"
    with box.store() as store:
        archive.save(store, str(path), PASSPHRASE)
    return path


def bring_back(data, path, passphrase=PASSPHRASE):
    with open(path, "rb") as file:
        envelope = sealed.Envelope(file, path.name)
        envelope.unlock(passphrase)
        return restore.restore(Folder(str(data)), envelope, replace=True)


def with_passphrase(box, *args, passphrase=PASSPHRASE + "\n", **options):
    return box.cli(*args, "--passphrase-stdin", input=passphrase, **options)


def tree(root):
    """Each path's content or link target, with its mode."""
    return {
        str(path.relative_to(root)): (
            os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None,
            path.lstat().st_mode,
        )
        for path in root.rglob("*")
    }


def peak_kib(box, *args):
    """The most memory that a command takes. Its standard input is a passphrase."""
    # Read from inside, since a forked child's figure starts at this process's own size.
    probe = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    probe += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [box.command[0], "-c", probe, *box.command, *map(str, args)]
    return int(subprocess.check_output(command, input=b"x", env=box.env))
