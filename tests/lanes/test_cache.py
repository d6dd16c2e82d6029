import numba
import pytest
from llvmlite import binding

from ensemblage.lanes import cache


def folder_in_a_new_process(source):
    for remembered in (cache._target, cache._source_digest, cache._read, cache._source_file):
        remembered.cache_clear()
    return cache.cache_folder(source)


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package in which model/helper.py takes a constant from lanes/constants.py."""
    root = tmp_path / "ensemblage"
    files = {
        "model/__init__.py": "from .helper import radius\n",
        "model/helper.py": "from ensemblage.lanes.constants import radius\n",
        "model/unused.py": "",
        "lanes/constants.py": "radius = 1\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    monkeypatch.setattr(cache, "_PACKAGE", root)
    yield root
    cache._target.cache_clear()


@pytest.mark.parametrize(
    "statement",
    [
        "from ensemblage.model.helper import radius",
        "from ensemblage.model.helper import *",
        "from ensemblage.model import helper",
        "from ensemblage.model import radius",
        "from ensemblage import model",
        "from ensemblage.model import (  # (why)\n    helper as other,\n)",
        "from ensemblage.model \\\n    import helper",
        "import ensemblage.model.helper",
        "import math, ensemblage.model.helper as helper",
        "from . import helper",
        "from .helper import radius",
        "from ..lanes import constants",
        "from ..lanes.constants import radius",
        "if True: import math; from . import helper",
        "def first():\n    pass\nclass Second:\n    def run(self):\n        from . import helper",
        'from . import helper\n"""Not an import\ndef nor a definition."""',
    ],
)
def test_the_folder_follows_every_form_of_import(package, statement):
    (source := package / "model/energy.py").write_text(f"{statement}\ndef energy():\n    pass\n")
    before = folder_in_a_new_process(source)
    (package / "model/unused.py").write_text("changed = True\n")
    assert folder_in_a_new_process(source) == before
    (package / "lanes/constants.py").write_text("radius = 2\n")
    assert folder_in_a_new_process(source) != before


def test_each_processor_type_and_compiler_has_its_own_folder(package, monkeypatch):
    source = package / "model/helper.py"
    folders = [folder_in_a_new_process(source)]
    for owner, name, value in [
        (binding, "get_host_cpu_name", lambda: "another"),
        (binding, "get_host_cpu_features", lambda: binding.FeatureMap(avx2=False)),
        (numba.config, "CPU_NAME", "generic"),
        (numba.config, "CPU_FEATURES", "+sse2"),
        (numba, "__version__", "9.0"),
    ]:
        monkeypatch.setattr(owner, name, value)
        folders.append(folder_in_a_new_process(source))
    assert len(set(folders)) == len(folders)
