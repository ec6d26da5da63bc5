"""One request through the store: its writes, its retries and its faults."""
