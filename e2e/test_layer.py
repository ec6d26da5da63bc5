"""The layers, as an untouched `sam build` makes them."""

import tomllib
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from e2e.programs import LAMBDA_PYTHON, SAM, run
from tests.support.servers import ROOT

LAMBDA = {
    "python_version": "3.13",
    "python_full_version": "3.13.0",
    "platform_machine": "aarch64",
}
MAX_UNZIPPED_BYTES = 250 * 1024 * 1024  # for a function with all of its layers
UNCHECKED_HASH = (1).to_bytes(4, "little")  # a .pyc file's flags, from PEP 552
ELF_AARCH64 = (183).to_bytes(2, "little")
ONLY_FOR_THE_COMMANDS = {"click", "pyyaml", "rich", "webencodings"}
IMPORTING = """
import importlib, sys
from jwt.algorithms import RSAAlgorithm
for name in sys.argv[1:]:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        assert error.name in {"asgiref", "django", "flask", "psycopg", "redis", "starlette"}, name
"""


@pytest.fixture(scope="module")
def layer(copy_of_checkout):
    folder = copy_of_checkout()
    stale = folder / "layers/core/tierline/__pycache__"
    stale.mkdir()
    (stale / "limiter.cpython-311.pyc").write_bytes(b"as a developer's checkout has")
    (folder / "layers/policy/tierline.db").write_bytes(b"and so may an owner's project")
    run(SAM, "build", cwd=folder)
    return folder / ".aws-sam/build/CoreLayer/python"


def test_the_policys_layer_holds_the_policy_alone(layer):
    assert [file.name for file in (layer.parents[1] / "PolicyLayer").iterdir()] == ["tierline.toml"]


def test_every_module_has_bytecode_that_lambda_can_use(layer):
    magic = run(LAMBDA_PYTHON, "-c", "import importlib.util as u; print(u.MAGIC_NUMBER.hex())")
    sources = layer.rglob("*.py")

    compiled = {file.parent / f"__pycache__/{file.stem}.cpython-313.pyc" for file in sources}

    assert set(layer.rglob("*.pyc")) == compiled
    assert {file.read_bytes()[:8] for file in compiled} == {bytes.fromhex(magic) + UNCHECKED_HASH}


def test_it_holds_what_is_pinned_and_that_is_all_that_is_needed(layer):
    held = {canonicalize_name(each.name): each for each in distributions(path=[str(layer)])}
    lines = (ROOT / "layers/core/requirements.txt").read_text().splitlines()
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = [each for each in map(Requirement, declared) if each.name not in ONLY_FOR_THE_COMMANDS]

    for requirement in needed:  # which grows as it goes
        found = held[canonicalize_name(requirement.name)]
        assert found.version in requirement.specifier
        for further in map(Requirement, found.requires or []):
            settings = (LAMBDA | {"extra": extra} for extra in ["", *requirement.extras])
            if not further.marker or any(map(further.marker.evaluate, settings)):
                needed.append(further)

    assert {canonicalize_name(each.name) for each in needed} == set(held)
    pinned = {line for line in lines if not line.startswith("#")}
    assert {f"{name}=={each.version}" for name, each in held.items()} == pinned


def test_it_is_for_arm64_and_leaves_most_of_lambdas_room_to_the_owner(layer):
    assert {file.read_bytes()[18:20] for file in layer.rglob("*.so")} == {ELF_AARCH64}
    assert sum(file.stat().st_size for file in layer.rglob("*")) < MAX_UNZIPPED_BYTES / 2


def test_the_library_imports_from_the_layer_alone_but_for_extras_and_frameworks(host_build):
    layer = host_build / "CoreLayer/python"
    files = (file.relative_to(layer) for file in layer.glob("tierline/**/*.py"))
    modules = [".".join(file.with_suffix("").parts) for file in files]

    loaded = run(LAMBDA_PYTHON, "-S", "-B", "-v", "-c", IMPORTING, *modules, cwd=layer)

    assert f"code object from '{layer}/tierline/__pycache__/limiter.cpython-313.pyc'" in loaded
    assert f"code object from {layer}" not in loaded  # without quotes: compiled from source
