"""What any part may need from outside: the clock, settings, secrets and remote calls."""
