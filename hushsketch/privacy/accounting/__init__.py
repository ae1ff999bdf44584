"""Budgets, how they compose, and the periods that they cover."""
