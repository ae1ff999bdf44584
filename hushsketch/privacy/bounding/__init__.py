"""The one way that a unit is bounded."""
