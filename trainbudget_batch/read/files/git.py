"""Reads files as they were at a git ref, without touching the work tree."""

import os
import shlex
import subprocess
from pathlib import Path

from trainbudget_batch.errors import InputError, readable
from trainbudget_batch.read.files.document import Source, file_at

_SHORT_ID = 10


class Commit:
    def __init__(self, ref: str, near: Path) -> None:
        """`near` is a file in the repository."""
        self.ref = ref
        self._root = next((folder for folder in _lexical(near).parents if folder.is_dir()), Path.cwd())
        found = self._git("rev-parse", "--show-toplevel")
        if found.returncode:
            cause = found.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise InputError(
                f"--against {ref}: {near} is in no git repository that can be read ({cause}). Name two files instead."
            )
        self._root = Path(os.fsdecode(found.stdout.rstrip(b"\r\n")))
        found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if found.returncode:
            # A shallow clone follows one branch, so a plain fetch of another would not give it its name.
            branch = ref.removeprefix("origin/") if ref.startswith("origin/") else "main"
            fetch = shlex.join(["git", "fetch", "--depth=1", "origin", f"{branch}:refs/remotes/origin/{branch}"])
            raise InputError(
                f"--against {ref}: git knows no such commit here. A shallow clone may lack it: fetch it first, as in "
                f"`{fetch}`, or check out with fetch-depth: 0."
            )
        self._id = found.stdout.strip()
        if ref == self._id.decode():
            self.ref = ref[:_SHORT_ID]

    def _git(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        environment = dict(os.environ)
        if "GIT_WORK_TREE" not in environment:
            # Git sets it for a hook. Any folder would then pass for the top, and every file below it for a new one.
            environment.pop("GIT_DIR", None)
        try:
            return subprocess.run(
                ["git", *arguments], cwd=self._root, env=environment, input=stdin, capture_output=True, check=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"--against {self.ref}: git cannot be run ({error}). Install it, or name two files."
            ) from error

    def inside(self, path: Path) -> str | None:
        """Its path in the repository. Links within it are not followed, since a change could point them anywhere."""
        whole = _lexical(path)
        root = next(
            (folder for folder in reversed(whole.parents) if folder.exists() and folder.samefile(self._root)), None
        )
        if root is None and whole.resolve() != whole:
            return self.inside(whole.resolve())
        return whole.relative_to(root).as_posix() if root else None

    def read(self, path: Path) -> Source | None:
        """None for a file that was not there."""
        name, inside = f"{self.ref}:{path}", self.inside(path)
        if inside is None or "\n" in inside:
            raise InputError(f"{name}: The file lies outside the repository. Name two files instead.")
        found = self._git(
            "cat-file", "--batch", "--follow-symlinks", stdin=self._id + b":" + os.fsencode(inside) + b"\n"
        )
        header, _, rest = found.stdout.partition(b"\n")
        is_missing = header.endswith(b" missing")
        if not (found.returncode or is_missing) and header.split()[1:2] == [b"blob"]:
            return Source(readable(name), rest[:-1], lambda other: self._named_file(path.parent / other))
        tree = self._git("ls-tree", "-r", "-z", "--name-only", self._id.decode())
        listed = os.fsdecode(tree.stdout).split("\0")
        # A partial clone lists a file whose content it lacks, and a submodule may hold any file.
        is_listed = any(f"{inside}/".startswith(f"{each}/") for each in listed)
        if found.returncode or tree.returncode or is_listed or not is_missing:
            raise InputError(f"{name}: git has no file's content there. Fetch the commit in full, or name two files.")
        # git heeds case, even on a disk that does not.
        here = self._root / inside
        for other in (self._root / each for each in listed if each.casefold() == inside.casefold()):
            if not other.exists() or (here.exists() and other.samefile(here)):
                return self.read(other)
        return None

    def _named_file(self, path: Path) -> Source | None:
        """A file outside the repository has no past, so it is read as it is now."""
        return file_at(path) if self.inside(path) is None else self.read(path)


def _lexical(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
