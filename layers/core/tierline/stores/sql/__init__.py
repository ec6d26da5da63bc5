"""The SQLite and PostgreSQL stores, which share all but their calls."""
