"""--acceptance: tests that another agent writes before a task's first attempt."""
