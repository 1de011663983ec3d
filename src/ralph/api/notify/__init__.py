"""Notifications: telling a person that a run has ended or needs them."""
