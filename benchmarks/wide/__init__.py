"""Server CPU on inputs beyond the yardstick, each small and large, beside the peers."""
