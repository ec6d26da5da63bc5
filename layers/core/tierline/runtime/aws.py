"""AWS clients that neither wait a minute nor repeat a write on their own."""

import threading
from functools import cache
from typing import Any

import botocore.session
from botocore.config import Config

_MAX_CONNECTIONS = 64
_session = cache(botocore.session.get_session)
_lock = threading.Lock()  # a client is safe to share between threads; making one is not


def client(service: str, timeout: float) -> Any:
    """botocore's own client: boto3's wrappers would only lengthen a cold start."""
    config = Config(
        connect_timeout=timeout * 0.6,
        read_timeout=timeout,
        retries={"mode": "standard", "total_max_attempts": 1},
        parameter_validation=False,
        tcp_keepalive=True,
        max_pool_connections=_MAX_CONNECTIONS,
    )
    with _lock:
        return _session().create_client(service, config=config)
