"""Purchases that devices propose and a person authorizes once."""
