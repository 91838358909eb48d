"""What a power cut would have left of a folder, at each moment of a journal from tests/power-cut/recorder.c."""

import os
import pathlib
import struct

SECTOR = 512
HEAD = struct.Struct("5Q")


def events(journal):
    data, at = journal.read_bytes(), 0
    while at < len(data):
        kind, inode, offset, size, length = HEAD.unpack_from(data, at)
        at += HEAD.size + length
        yield chr(kind), inode, offset, size, data[at - length : at]


def put(content, offset, data, size):
    content.extend(bytes(max(0, offset + len(data) - len(content))))
    content[offset : offset + len(data)] = data
    content.extend(bytes(max(0, size - len(content))))


class Disk:
    """It starts with all that is in the folder synced."""

    def __init__(self, root):
        self.root, self.synced, self.unsynced, self.folders = root, {}, {}, {}
        self.take_names((path.stat().st_ino, path.is_dir(), path) for path in (root, *root.rglob("*")))
        for path in root.rglob("*"):
            if path.is_file():
                self.synced[path.stat().st_ino] = bytearray(path.read_bytes())
        # Each folder's listings since it was last synced. The first is the one that is on disk.
        self.listings = {folder: [names] for folder, names in self.names.items()}

    def take_names(self, entries):
        self.names = {}
        for inode, is_folder, path in sorted(entries, key=lambda entry: entry[2]):
            if is_folder:
                self.names[path], self.folders[inode] = {}, path
            if path != self.root:
                self.names[path.parent][path.name] = None if is_folder else inode

    def apply(self, kind, inode, offset, size, data):
        """Says whether anything has changed."""
        if kind == "N":
            before, lines = self.names, (line.split(" ", 2) for line in data.decode().splitlines())
            self.take_names((int(inode), is_folder == "1", pathlib.Path(path)) for inode, is_folder, path in lines)
            for folder, names in self.names.items():
                if names != self.listings.setdefault(folder, [{}])[-1]:
                    self.listings[folder].append(names)
            return self.names != before
        if kind == "W":
            self.unsynced.setdefault(inode, []).append((offset, size, data))
        elif kind == "F" and inode in self.folders:
            del self.listings[self.folders[inode]][:-1]
        elif kind == "F":
            self.synced[inode] = self.content(inode, lambda: True)
            self.unsynced.pop(inode, None)
        return True

    def content(self, inode, survives):
        content = bytearray(self.synced.get(inode, b""))
        for offset, size, data in self.unsynced.get(inode, []):
            if survives():
                put(content, offset, data, size)
                del content[size:]
            else:
                for start in range(0, len(data), SECTOR):
                    if survives():
                        put(content, offset + start, data[start : start + SECTOR], 0)
        return content

    def after_a_cut(self, chance=None, odds=0.0, folder=None):
        """Each file's bytes by its path. What was not synced survives at those odds, by the write or by the sector."""
        folder, files = folder or self.root, {}

        def survives():
            return odds == 1 or (odds > 0 and chance.random() < odds)

        listings = self.listings[folder]
        for name in sorted({name for names in listings for name in names}):
            names = next((names for names in listings[:0:-1] if survives()), listings[0])
            if name in names and names[name] is None:
                files |= self.after_a_cut(chance, odds, folder / name)
            # SQLite maps its shared memory, and builds it anew after a crash.
            elif name in names and not name.endswith("-shm"):
                files[(folder / name).relative_to(self.root)] = bytes(self.content(names[name], survives))
        return files


def write_out(files, folder):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(folder / path, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
            file.write(content)
