"""Compiled kernels are shared by copies of the same source, and never outlive an edit."""

import shutil
from pathlib import Path

import bagwise

STEP = "from bagwise.trees.jit import inlined\n@inlined\ndef step(x):\n    return x + {}\n"
KERNEL = """
from bagwise.trees.jit import kernel
from bagwise.trees.step import step
@kernel
def twice(x):
    return step(step(x))
"""
CALL = "from bagwise.trees.twice import twice; print('answer', twice(0))"


def test_a_copy_reuses_the_compiled_kernel_and_an_edit_to_its_callee_does_not(finished, tmp_path):
    def answer(copy, step):
        trees = tmp_path / copy / "bagwise/trees"
        if not trees.exists():
            shutil.copytree(Path(bagwise.__file__).parent, trees.parent)
            (trees / "twice.py").write_text(KERNEL)
        (trees / "step.py").write_text(STEP.format(step))
        command = "python", "-B", "-c", CALL
        output = type(finished)(tmp_path / copy).run(*command, NUMBA_CACHE_DIR=tmp_path / "cache")
        return int(output.split()[-1]), "compiling" in output

    assert answer("first", step=1) == (2, True)
    assert answer("second", step=1) == (2, False)
    assert answer("first", step=3) == (6, True)
