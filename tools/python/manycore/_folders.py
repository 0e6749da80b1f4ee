"""The modules that lie beside plugins. Executors only.

Two plugins may each have a utils.py beside them, but an interpreter has one place for that name. So
a folder's own modules are put in place before its code imports, and their namesakes are put away.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from importlib.machinery import PathFinder, all_suffixes
from types import FrameType, ModuleType
from typing import Any

_names: dict[str, set[str]] = {}  # of each folder's modules and packages
_contested: set[str] = set()  # those that several folders have
_owners: dict[str, str] = {}  # the folder whose module is in place, by name
_away: dict[tuple[str, str], dict[str, ModuleType]] = {}  # by folder and name, with submodules
_lock = threading.RLock()  # for the last two, and the order of sys.path


@contextlib.contextmanager
def beside(path: str) -> Iterator[None]:
    """As if it were run from its folder, whose modules it then finds after the installed ones."""
    folder = os.path.dirname(path)
    sys.argv = [path]
    with contextlib.ExitStack() as stack:
        with _lock:
            _add(folder)
            _put_in_place(folder)
        with contextlib.suppress(OSError):  # the daemon may read only what it was handed
            stack.enter_context(contextlib.chdir(folder))
        yield


def _list_names(folder: str) -> set[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        files = (e.name for e in entries if e.name.endswith(tuple(all_suffixes())) or e.is_dir())
        return {file.partition(".")[0] for file in files if not file.startswith(("__", "."))}
    return set()


def _is_installed(name: str) -> bool:
    """A folder with no __init__.py does not count, since it yields to any module."""
    spec = PathFinder.find_spec(name, [each for each in sys.path if each not in _names])
    return name in sys.builtin_module_names or bool(spec and spec.origin)


def _add(folder: str) -> None:
    if folder not in _names:
        names = _names[folder] = _list_names(folder)
        _contested.update(name for name in names & _owners.keys() if not _is_installed(name))
    if _contested:
        builtins.__import__ = _import


def _put_in_place(folder: str) -> None:
    for name in _names[folder]:
        owner = _owners.get(name, folder)
        if owner != folder and name in _contested:
            whole = [each for each in list(sys.modules) if each.partition(".")[0] == name]
            _away[owner, name] = {each: sys.modules.pop(each) for each in whole}
            sys.modules.update(_away.pop((folder, name), {}))
        _owners[name] = folder
    others = [each for each in sys.path if each != folder]
    # The sort is stable, so the other folders stay in the order of their turns.
    sys.path[:] = sorted([folder, *others], key=_names.__contains__)


def _folder_of(scope: Mapping[str, Any]) -> str:
    """Where the importer lies, or its outermost package."""
    folder = os.path.dirname(scope.get("__file__") or "")
    for _ in filter(None, (scope.get("__package__") or "").split(".")):
        folder = os.path.dirname(folder)
    return folder


def _find_asker(top: str) -> str | None:
    """The folder of the nearest caller that has such a module. A library may import for it."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if top in _names.get(folder := _folder_of(frame.f_globals), ()):
            return folder
        frame = frame.f_back
    return None


def _guard(plain: Callable[..., Any], full_name: Callable[..., str]) -> Callable[..., Any]:
    """For the imports within functions, which come after other plugins have loaded."""

    @functools.wraps(plain)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        top = full_name(*arguments, **keywords).partition(".")[0]
        if top not in _contested or not (folder := _find_asker(top)):
            return plain(*arguments, **keywords)
        with _lock:
            if _owners[top] != folder:
                _put_in_place(folder)
            return plain(*arguments, **keywords)

    return guarded


def _name_in_statement(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> str:
    return ((globals or {}).get("__package__") or "") if level else name


def _name_in_call(name: str, package: str | None = None) -> str:
    return (package or "") if name.startswith(".") else name


# Statements are guarded only once a name is contested. These are from the start, since a plugin
# that loads before then may keep one, by `from importlib import import_module`.
_import = _guard(builtins.__import__, _name_in_statement)
importlib.__import__ = _guard(importlib.__import__, _name_in_statement)
importlib.import_module = _guard(importlib.import_module, _name_in_call)
importlib.reload = _guard(importlib.reload, lambda module: module.__name__)
importlib.util.find_spec = _guard(importlib.util.find_spec, _name_in_call)
