"""Ways to run one command: in Docker, in bubblewrap, or as a plain process."""
