"""Python runs this at start-up in a process that has `at_noon()` in its environment."""

import os

import time_machine

ticks = "CLOCK_STANDS_STILL" not in os.environ
time_machine.travel(float(os.environ["CLOCK_STARTS_AT"]), tick=ticks).start()
