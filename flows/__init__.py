"""The Prefect flows. Each file also runs as a script."""
