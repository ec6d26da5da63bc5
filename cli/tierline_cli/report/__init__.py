"""What only the commands add to a report: tables for a terminal, and a stack's metrics."""
