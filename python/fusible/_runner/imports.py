"""Has the user's own modules compiled with gates, and acts when certain other modules have been imported."""

import contextlib
import functools
import importlib
import marshal
import os
import site
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from types import CodeType, ModuleType

from . import gates

FOLDER = os.path.dirname(__file__)
included: set[str] = set()
_actions: dict[str, list[Callable[[ModuleType], object]]] = {}


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    folders = [
        os.path.dirname(os.__file__),
        os.path.dirname(FOLDER),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)


def is_installed(path: str) -> bool:
    parts = path.split(os.sep)
    return (
        "site-packages" in parts
        or "dist-packages" in parts
        or os.path.join(os.path.realpath(path), "").startswith(_installed_folders())
    )


def is_users(name: str, path: str) -> bool:
    """Whether a module is to be rewritten."""
    if name.partition(".")[0] in ("numpy", "fusible"):
        return False
    return not is_installed(path) or any(f"{name}.".startswith(f"{package}.") for package in included)


@functools.cache
def _version() -> bytes:
    """It changes with the rewriter."""
    files = [
        os.stat(os.path.join(FOLDER, f"{name}.py"))
        for name in ("__init__", "forms", "gates", "guess", "hooks", "operations", "rewrite", "steps")
    ]
    return MAGIC_NUMBER + repr([(file.st_mtime_ns, file.st_size) for file in files]).encode()


class _Loader(SourceFileLoader):
    """Python's own file in `__pycache__` has the plain code as ever. The rewritten code has another beside it."""

    def get_code(self, fullname: str) -> CodeType | None:
        plain = super().get_code(fullname)
        return plain and gates.gated(self._marked(), plain)

    def _marked(self) -> CodeType | None:
        source = self.get_data(self.path)
        key = source_hash(_version() + os.fsencode(self.path) + source)
        cache = cache_from_source(self.path).removesuffix(".pyc") + ".fused"
        with contextlib.suppress(OSError, ValueError, EOFError):
            if (data := self.get_data(cache)).startswith(key):
                cached: CodeType | None = marshal.loads(data[len(key) :])
                return cached
        code = gates.marked_source(source, self.path)
        if not sys.dont_write_bytecode:
            self.set_data(cache, key + marshal.dumps(code), _mode=os.stat(self.path).st_mode | 0o200)
        return code


class _ActingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for action in _actions.pop(self.name, []):
            action(module)


class _Finder:
    """Asks the other finders, and changes the loader."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders = [
            finder for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :] if hasattr(finder, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            if name in _actions:
                spec.loader = _ActingLoader(name, spec.loader.path)
            elif is_users(name, spec.loader.path):
                spec.loader = _Loader(name, spec.loader.path)
        return spec


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    if name in sys.modules:
        action(sys.modules[name])
    else:
        _actions.setdefault(name, []).append(action)


def _is_users_module(module: ModuleType) -> bool:
    return not is_installed(getattr(module, "__file__", None) or os.__file__)


@contextlib.contextmanager
def only_installed_modules() -> Iterator[None]:
    """A user's `random.py` hides Python's. Fusible gets Python's, and the program still gets its own."""
    own = [x for x in sys.path if isinstance(x, str) and not is_installed(x) and os.path.isdir(x or ".")]
    files = [name for folder in own if os.access(folder or ".", os.R_OK) for name in os.listdir(folder or ".")]
    names = {name.removesuffix(".py") for name in files if name.endswith(".py")} & sys.stdlib_module_names
    hidden = [name for name in names if name not in sys.modules or _is_users_module(sys.modules[name])]
    if not hidden:
        yield
        return
    path, modules = sys.path, {name: sys.modules.pop(name) for name in hidden if name in sys.modules}
    sys.path = sorted(path, key=own.__contains__)
    try:
        yield
    finally:
        sys.path = path
        for name in hidden:
            sys.modules.pop(name, None)
        sys.modules.update(modules)


def _start_engine(numpy: ModuleType) -> None:
    with only_installed_modules():
        importlib.import_module("fusible._runner.engine")


def install(packages: Iterable[str] = ()) -> bool:
    """Says whether this is the first call."""
    included.update(packages)
    if _Finder in sys.meta_path:
        return False
    sys.meta_path.insert(0, _Finder)
    after_import("numpy", _start_engine)
    return True
