import re

from numba.core import caching
from systems import chains

from ensemblage.lanes import jit
from ensemblage.lanes.jit import kernel
from ensemblage.lanes.vector import rows
from ensemblage.molecule.kinematics import new_pose, place
from ensemblage.molecule.tree import build_tree


def test_kernels_work_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)

    @kernel
    def double(value):
        return 2 * value

    assert double(21) == 42


def test_code_is_cached_in_our_folder_or_nowhere(monkeypatch, tmp_path):
    def double(value):
        return 2 * value

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert kernel(double)(21) == 42 and len(list(tmp_path.rglob("*.nbc"))) == 1
    (blocked := tmp_path / "a file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(blocked))
    assert kernel(double)(21) == 42 and kernel(double).stats.cache_path is None


def test_a_kernel_shares_no_code_with_those_that_it_calls(monkeypatch, tmp_path):
    """Which copy of shared code runs, and so how it rounds, depends on the order of loading."""
    monkeypatch.setattr(jit, "cache_folder", lambda source: tmp_path)

    @kernel
    def twice(tree, values, pose, middle):
        place(tree, values, pose, 0, middle)
        place(tree, values, pose, middle, len(values))

    tree = build_tree(chains("AA"))
    twice(tree, rows(tree.size), new_pose(tree, len(tree.atoms)), 2)
    (code,) = twice.inspect_llvm().values()
    assert not re.search(r"call .*kinematics5place", code)
