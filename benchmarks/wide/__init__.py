"""Server CPU on inputs beyond the yardstick, each small and large: python -m benchmarks.wide [WORD ...]"""
