"""`ralph revise`: asking for changes to landed work, by hand or from a pull request."""
