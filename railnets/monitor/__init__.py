"""Watching a site for broken rules."""
