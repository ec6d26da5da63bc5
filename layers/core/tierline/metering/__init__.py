"""One request through the store.

`decider` says who is calling and what they owe, and `meter` takes it with a `payment`. If the
first write is refused, `repair` finds out why. `corrections` refunds or settles it afterwards, and
the `backlog` keeps what the store could not take. The `recorder` adds accounts' use to history.
"""
