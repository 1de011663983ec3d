"""Whether tests show that a task was done, and not only that nothing broke."""
