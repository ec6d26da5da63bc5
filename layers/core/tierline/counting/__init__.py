"""Counters, and the pure rules over them. Nothing here calls a store or reads a clock."""
