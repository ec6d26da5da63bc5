"""The owner's console. It needs the extra `web`, so nothing imports it until it is asked for."""
