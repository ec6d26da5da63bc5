import os
import shutil

import pytest

from e2e.ministack import ministack
from e2e.programs import SAM, for_this_machine, run
from tests.support.servers import ROOT, free_port
from tierline_cli.local.aws import sdk_settings


@pytest.fixture(scope="session", autouse=True)
def _no_account():
    """Until a test names an emulator, the SDK points at a closed port on loopback."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("TIERLINE_", "AWS_"))]:
            patch.delenv(name)
        for name, value in sdk_settings(f"http://127.0.0.1:{free_port()}").items():
            patch.setenv(name, value)
        patch.setenv("no_proxy", f"127.0.0.1,localhost,{os.environ.get('no_proxy', '')}")
        patch.setenv("SAM_CLI_TELEMETRY", "0")
        yield


@pytest.fixture(scope="session")
def copy_of_checkout(tmp_path_factory):
    """Copies what a clone would have, if everything were committed."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    files = [name for name in listing.split("\0") if (ROOT / name).is_file()]

    def copy():
        folder = tmp_path_factory.mktemp("checkout")
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        return folder

    return copy


@pytest.fixture(scope="session")
def host_build(copy_of_checkout):
    """`sam build` for this machine's processor, which the emulators have to run it on."""
    folder = copy_of_checkout()
    for_this_machine(folder)
    run(SAM, "build", cwd=folder)
    return folder / ".aws-sam/build"


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    with ministack(tmp_path_factory.mktemp("ministack")) as emulator:
        yield emulator
