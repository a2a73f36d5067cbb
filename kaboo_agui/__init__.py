"""Serve plain Strands agents to kaboo-react and other AG-UI clients."""
