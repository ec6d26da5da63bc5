"""Who used what, on which day, with which key."""
