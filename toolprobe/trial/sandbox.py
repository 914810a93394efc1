"""File tools that really run, in a temporary folder that they cannot leave."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from toolprobe.jsondata import Json
from toolprobe.suite.models import Workspace

MAX_FILE = 64_000
MAX_ENTRIES = 100


class ToolError(Exception):
    """Goes back to the model as the tool's result."""


class Sandbox:
    def __init__(self, root: Path, spec: Workspace) -> None:
        self._root = root.resolve()
        self._locked = set(spec.fail_once)
        for name, content in spec.files.items():
            self._save(self._root / name, content)

    def run(self, tool: str, arguments: Json) -> str:
        try:
            if tool == "list_files":
                return "\n".join(self.files()) or "(no files)"
            path = self._path(_text(arguments, "path"))
            if tool == "read_file":
                return path.read_bytes().decode()
            if tool == "write_file":
                return self._change(path, _text(arguments, "content"))
            return self._edit(path, _text(arguments, "old_text"), _text(arguments, "new_text"))
        except OSError as error:
            raise ToolError(f"{error.strerror}. Use list_files to see what exists.") from None
        except ValueError:
            raise ToolError("The path or the text holds a character that is not allowed.") from None

    def files(self) -> dict[str, str]:
        paths = (p for p in sorted(self._root.rglob("*")) if p.is_file() and not p.is_symlink())
        return {p.relative_to(self._root).as_posix(): p.read_bytes().decode() for p in paths}

    def _path(self, name: str) -> Path:
        spelled = PureWindowsPath(name)  # takes either slash as a separator
        if spelled.anchor or ".." in spelled.parts or ":" in name or name.startswith("~"):
            raise ToolError("Use a relative path inside the workspace, without `..`.")
        if len(name) > 200 or len(spelled.parts) > 8:
            raise ToolError("The path is too long.")
        path = self._root.joinpath(*spelled.parts)
        if any(step.is_symlink() for step in (path, *path.parents)):
            raise ToolError("Links are not followed.")
        return path

    def _edit(self, path: Path, old: str, new: str) -> str:
        content = path.read_bytes().decode()
        if not old or content.count(old) != 1:
            found = content.count(old) if old else 0
            raise ToolError(f"old_text must match exactly once, and matches {found} times.")
        return self._change(path, content.replace(old, new))

    def _change(self, path: Path, content: str) -> str:
        name = path.relative_to(self._root).as_posix()
        if name in self._locked:
            self._locked.remove(name)
            raise ToolError(f"{name} was locked for a moment, and nothing was saved. Try again.")
        if len(content.encode()) > MAX_FILE:
            raise ToolError(f"A file may hold at most {MAX_FILE} bytes.")
        if not path.exists() and len(list(self._root.rglob("*"))) >= MAX_ENTRIES:
            raise ToolError(f"The workspace may hold at most {MAX_ENTRIES} files and folders.")
        self._save(path, content)
        return f"Saved {name}."

    def _save(self, path: Path, content: str) -> None:
        data = content.encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def _text(arguments: Json, key: str) -> str:
    value = arguments.get(key)
    if not isinstance(value, str):
        raise ToolError(f"{key} must be a string.")
    return value


@contextmanager
def sandbox(spec: Workspace) -> Iterator[Sandbox]:
    with TemporaryDirectory(prefix="toolprobe-") as folder:
        yield Sandbox(Path(folder), spec)
