"""How the blocks on addresses and ranges bear on one of them."""

import click

from tierline.accounts import arguments
from tierline.accounts.address_blocks import range_standing
from tierline.accounts.wording import block_lasts
from tierline_cli.case import Case
from tierline_cli.output import print_fields, print_heading, print_json
from tierline_cli.standing import change_field

_MOST_SHOWN = 10  # each costs a read


class BlocksAround:
    """A wider block can outlast an `unblock`, so the owner is shown all that overlap."""

    def __init__(self, case: Case, caller: str) -> None:
        self._case = case
        network = arguments.address_range(caller, case.policy)
        blocks = case.accounts.blocked_ranges()
        self.name, self.blocked, self.until, others = range_standing(network, blocks)
        self.has_its_own = self.name in blocks
        own = {self.name: blocks[self.name]} if self.has_its_own else {}
        self._ends = {**own, **others}

    def show(self, as_json: bool) -> None:
        """Whether it is blocked, and then the blocks."""
        if as_json:
            print_json({"caller": self.name, "blocked": self.blocked, "blocked_until": self.until})
            return
        lasts = block_lasts(self.until, self._case.zone) if self.blocked else "no"
        print_fields([("Caller", self.name), ("Blocked", lasts)])
        self.print()

    def print(self) -> None:
        zone, blocks = self._case.zone, list(self._ends.items())
        for name, until in blocks[:_MOST_SHOWN]:
            print_heading(f"The block on {name}")
            fields = [("Lasts", block_lasts(until, zone))]
            made = (each for each in self._case.accounts.changes(name) if each.is_block)
            if change := next(made, None):
                fields.append(("Made", ", ".join(change_field(change, zone))))
            print_fields(fields, indent=2)
        if len(blocks) > _MOST_SHOWN:
            click.echo(f"\n`tierline block --list` shows {len(blocks) - _MOST_SHOWN:,} more.")
