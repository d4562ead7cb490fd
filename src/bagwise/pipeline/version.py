"""Identify the installed code, so that an upgrade reruns a project's stages."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import bagwise

LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy")  # those that shape results


def code_digest() -> str:
    """A hash of the package's files, which tells apart two builds of one version."""
    root = Path(bagwise.__file__).parent
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*")):
        if path.is_file() and "__pycache__" not in path.relative_to(root).parts:
            digest.update(path.relative_to(root).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def libraries() -> list[str]:
    return [f"{name} {version(name)}" for name in LIBRARIES]


def describe() -> str:
    own = f"bagwise {bagwise.__version__} (code {code_digest()[:16]})"
    return "\n".join([own, *libraries()])
