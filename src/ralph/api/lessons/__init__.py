"""`--learn`: lessons from rejected work, added to the standing instructions."""
