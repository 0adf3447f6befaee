"""Prints the file of a module and the project's files that it imports, without running any of them.

It starts as the worker does and asks the same finders, so both agree on what each name means.
"""

import ast
import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, resolve_name

project = sys.modules["sitecustomize"].project
IMPORT_FUNCTIONS = {"import_module", "__import__"}
FILE_LOADERS = {"spec_from_file_location", "run_module", "run_path"}


@cache
def _find(name: str) -> ModuleSpec | None:
    parent, folders = name.rpartition(".")[0], None
    if parent:
        package = _find(parent)
        if package is None or package.submodule_search_locations is None:
            return None
        folders = list(package.submodule_search_locations)
        if parent not in sys.modules:  # a nested namespace package looks for its parent there
            sys.modules[parent] = module_from_spec(ModuleSpec(parent, None))
            sys.modules[parent].__path__ = folders
    try:
        spec: ModuleSpec | None = project.find_spec(name, folders)
    except ImportError:
        return None
    return spec


def _file_of(name: str) -> str | None:
    spec = _find(name)
    return os.path.realpath(spec.origin) if spec and spec.has_location and spec.origin else None


class _ImportWalk:
    def __init__(self, module: str) -> None:
        self.files: set[str] = set()
        self.texts: set[str] = set()  # the literals that could name a file
        self.complete = True  # false once the code picks a module at run time
        seen, waiting = {""}, [module]
        while waiting:
            name = waiting.pop()
            if name in seen:
                continue
            seen.add(name)
            waiting.append(name.rpartition(".")[0])
            file, spec = _file_of(name), _find(name)
            if file and spec and project.owns(file):
                self.files.add(file)
                # A file that does not parse still counts. Importing it reports the fault.
                with suppress(SyntaxError, ValueError), open(file, "rb") as source:
                    waiting.extend(self._named_in(ast.parse(source.read()), spec.parent, file))

    def _named_in(self, tree: ast.AST, package: str | None, file: str) -> Iterator[str]:
        for node in ast.walk(tree):
            match node:
                case ast.Constant(value=str(text)) if len(text) < 256 and "\n" not in text:
                    self.texts.add(text)
                case ast.Import(names=aliases):
                    yield from (alias.name for alias in aliases)
                case ast.ImportFrom(module=module, names=aliases, level=level):
                    base = _absolute("." * level + (module or ""), package)
                    names = _submodules(base) if aliases[0].name == "*" else [alias.name for alias in aliases]
                    yield from (base, *(f"{base}.{name}" for name in names))
                case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=args):
                    first = args[0].value if args and isinstance(args[0], ast.Constant) else None
                    if called in IMPORT_FUNCTIONS and isinstance(first, str):
                        yield _absolute(first, package)
                    elif called in IMPORT_FUNCTIONS | FILE_LOADERS:
                        self.complete = False
                case ast.Attribute(value=ast.Name(id="sys"), attr="path"):
                    self.complete = False
                    # Code that extends sys.path mostly adds its own folder, or one above it.
                    folder = file
                    while folder != project.repository:
                        folder = os.path.dirname(folder)
                        sys.path.append(folder)
                    _find.cache_clear()


def _absolute(name: str, package: str | None) -> str:
    try:
        return resolve_name(name, package)
    except ImportError:
        return ""


def _submodules(package: str) -> list[str]:
    spec = _find(package) if package else None
    folders = list(spec.submodule_search_locations or ()) if spec else []
    return [module.name for module in pkgutil.iter_modules(folders)]


if __name__ == "__main__":
    module, *roots = sys.argv[1:]
    sys.path[:0] = roots
    import_path = list(sys.path)
    found, file = _find(module) is not None, _file_of(module)
    imports = _ImportWalk(module)
    report = {
        "found": found,
        "file": file,
        "project_files": sorted(imports.files),
        "complete": imports.complete,
        "texts": sorted(imports.texts),
        "import_path": import_path,
    }
    print("\n" + json.dumps(report))
