"""Telling whether a function of this process is the one that an earlier run used."""

import copyreg
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from eval_assets.core.hashing import digest

LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)
PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
# What Python adds to a class or a module, and what says where it was written.
BOOKKEEPING = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "__builtins__", "__cached__"),
    *("__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
}


def fingerprint(function: Callable[..., Any]) -> str | None:
    """Hash a function's code and every value that it refers to. None if one of them cannot be read."""
    try:
        return _hash(function, {})
    except Exception:  # whatever a user's object raises when it is asked for its state
        return None


def _hash(value: Any, seen: dict[int, tuple[Any, str]]) -> str:
    """`seen` holds each value beside its hash, so that no other value can take its id."""
    if type(value) in PLAIN:
        return repr(value)
    if id(value) not in seen:
        seen[id(value)] = value, f"cycle {len(seen)}"
        parts = [_hash(part, seen) for part in _parts(value)]
        if type(value) in (set, frozenset):
            parts.sort()
        seen[id(value)] = value, digest([type(value).__name__, parts])
    return seen[id(value)][1]


def _parts(value: Any) -> list[Any]:
    """List what makes a value behave as it does. A library's code is known by its name and version."""
    if type(value) in (tuple, list, set, frozenset):
        return list(value)
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    match value:
        case CodeType():
            code = [value.co_code, value.co_exceptiontable, value.co_consts]
            return [*code, value.co_names, value.co_varnames, value.co_argcount]
        case FunctionType():
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            held += [value.__defaults__, value.__kwdefaults__, vars(value)]
            if _is_library(value.__code__.co_filename):
                return [*held, value.__qualname__, sys.modules.get(value.__globals__["__name__"])]
            used = sorted(value.__globals__.keys() & _names_in(value.__code__))
            return [*held, value.__code__, {name: value.__globals__[name] for name in used}]
        case MethodType():
            return [value.__func__, value.__self__]
        case property():
            return [value.fget]
        case ModuleType() if _is_library_module(value):
            package = sys.modules[value.__name__.partition(".")[0]]
            return [value.__name__, str(vars(package).get("__version__"))]
        case ModuleType():
            return _members(value)
        case type() if _is_library_module(module := sys.modules[value.__module__]):
            return [value.__qualname__, module]
        case type():
            return [value.__bases__, *_members(value)]
        case Iterator():  # reading it would use it up
            raise TypeError("an iterator has no state that can be read")
        case object(__wrapped__=wrapped):  # such as a cached function or a static method
            return [type(value), wrapped, *_members(value)]
    return _state(value)


def _state(value: Any) -> list[Any]:
    """Ask an object what pickle would keep of it."""
    reducer = copyreg.dispatch_table.get(type(value))
    state = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(state, str):  # the name of a global, such as a built-in function
        return [state, getattr(value, "__module__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _members(owner: object) -> list[Any]:
    return [member for member in vars(owner).items() if member[0] not in BOOKKEEPING]


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _is_library_module(module: ModuleType) -> bool:
    if file := vars(module).get("__file__"):
        return _is_library(file)
    return module.__name__.partition(".")[0] in sys.stdlib_module_names


def _is_library(file: str) -> bool:
    return file.startswith("<frozen") or any(Path(file).is_relative_to(each) for each in LIBRARY_FOLDERS)
