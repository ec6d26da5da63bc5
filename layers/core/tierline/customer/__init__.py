"""The routes that tierline serves itself, the same on Lambda and in every adapter."""
