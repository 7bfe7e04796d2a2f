"""/api/v1: purchases, for people and for devices."""
