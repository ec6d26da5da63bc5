import pytest
from django.core.management import call_command
from django.db import connection
from django.test import override_settings

from tests.support.django_site import OURS, SESSIONS


@pytest.fixture(scope="session")
def _tables():
    call_command("migrate", verbosity=0)


@pytest.fixture
def ana(_tables):
    from django.contrib.auth.models import User

    User.objects.all().delete()
    yield User.objects.create_user("ana", is_staff=True)
    connection.close()


@pytest.fixture
def set_up(policy_file, clock):
    """Applies a site's settings until the test ends, as an owner would write them."""
    applied = []

    def apply(urls=(), policy=None, tierline=None, **changes):
        file = policy_file(**policy or {})
        chosen = {
            "ROOT_URLCONF": tuple(urls),
            "MIDDLEWARE": [*SESSIONS, OURS],
            "TIERLINE": {"policy": file, "store": "memory://", "clock": clock, **(tierline or {})},
        }
        applied.append(override_settings(**chosen | changes))
        applied[-1].enable()

    yield apply
    for each in reversed(applied):
        each.disable()
