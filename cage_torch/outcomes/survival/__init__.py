"""Follow-up times, some of which end in an event."""
