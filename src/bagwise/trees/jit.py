"""How kernels are compiled, and where the machine code is kept.

Numba's own cache notices edits only in the file that defines a function, and is tied to that
file's folder. Ours is keyed on the text of every kernel source, so an edit never meets stale code
and every copy of the same source (a clone, an experiment's workspace) shares one compilation.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, compiler, lowering, typed_passes
from numba.core.compiler_machinery import register_pass
from numba.core.runtime import rtsys
from platformdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they run without reference counting (`_nrt`).
_njit: Any = numba.njit
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _CompactLowering(lowering.Lower):
    """Most nodes are a few rows, where LLVM's unrolled loops cost time to run, and to compile."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")
        if "alwaysinline" not in self.function.attributes:
            self.function.attributes.add("noinline")


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactPass(typed_passes.NativeLowering):
    _name = "bagwise_lowering"
    lowering_class = _CompactLowering


class _Compact(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        swap = {typed_passes.NativeLowering: _CompactPass}
        pipeline.passes = [(swap.get(step, step), label) for step, label in pipeline.passes]
        pipeline.finalize()
        return [pipeline]


_STEP = {"no_cpython_wrapper": True, "pipeline_class": _Compact}


def inlined(function: Function) -> Function:
    """Compile a step of a kernel. Only compiled code can call it."""
    return _njit(forceinline=True, **_STEP, **_OPTIONS)(function)


def apart(function: Function) -> Function:
    """A step that stays a function of its own, so that its loop has every register to itself."""
    return _njit(forceinline=False, **_STEP, **_OPTIONS)(function)


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    dispatcher = _njit(**options, **_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function)
    return dispatcher


def compact_kernel(function: Function) -> Function:
    """A kernel whose loops LLVM leaves as they are written."""
    return kernel(function, pipeline_class=_Compact)


@cache
def _cache_folder() -> Path:
    digest = hashlib.sha256(numba.__version__.encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("bagwise", appauthor=False)
    return Path(root, f"kernels-{digest.hexdigest()[:16]}")


@cache
def _announce() -> None:
    print("bagwise: compiling the tree engine, once for this install ...", file=sys.stderr)


class _Locator(caching.InTreeCacheLocator):
    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "_Locator":
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return str(_cache_folder())


class _Store(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class _KernelCache(caching.FunctionCache):
    _impl_class = _Store

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # all that cached code needs; Numba would load far more
        with suppress(OSError):
            if compiled := self._load_overload(sig, target_context):
                return compiled
        _announce()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        from filelock import FileLock

        # A read-only or full disk costs only the cache. The lock keeps two processes from giving
        # one file name to two signatures.
        with suppress(OSError), FileLock(_cache_folder() / "lock"):
            self._save_overload(sig, data)
