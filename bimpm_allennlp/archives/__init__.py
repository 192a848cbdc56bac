"""Makes new things out of trained archives."""
