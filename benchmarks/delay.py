"""A relay on loopback that holds each call back, as a network would. Runs as a `Worker`."""

from benchmarks.worker import serve
from tests.support.relay import Relay

serve(lambda port, seconds: Relay(port, seconds).port)
