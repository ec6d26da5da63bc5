"""A store whose calls a test can watch, interrupt and break."""

import pytest

on_sql_too = pytest.mark.parametrize("store", ["memory", "sqlite", "postgres"], indirect=True)


class Watched:
    """`before(name, args)` may raise, and so may `after`, which loses the call's reply."""

    def __init__(self, store):
        self._store = store
        self.joins_writes, self.may_serve_a_stack = store.joins_writes, store.may_serve_a_stack
        self.calls = []
        self.before = self.after = lambda name, args: None

    def __getattr__(self, name):
        def call(*args):
            self.calls.append(name)
            self.before(name, args)
            result = getattr(self._store, name)(*args)
            self.after(name, args)
            return result

        return call

    def during(self, action):
        """The calls that it makes."""
        self.calls = []
        action()
        return self.calls

    def once(self, moment, name, action):
        """Runs `action` just `before` or `after` the next call of this name."""

        def hook(called, _args):
            if called == name:
                setattr(self, moment, lambda name, args: None)
                action()

        setattr(self, moment, hook)

    def fail_from(self, number, error):
        """Every call from this one on raises, until `mend`."""
        self.calls = []

        def hook(_name, _args):
            if len(self.calls) > number:
                raise error

        self.before = hook

    def mend(self):
        self.before = self.after = lambda name, args: None
