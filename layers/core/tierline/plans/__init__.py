"""Public names for an owner's own payment provider. The code is in `tierline.accounts`."""
