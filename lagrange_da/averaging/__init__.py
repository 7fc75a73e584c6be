"""Dual averaging itself: regularizers, domains, schedules and updates."""
