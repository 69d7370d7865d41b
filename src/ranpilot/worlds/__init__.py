"""The worlds that campaigns run on, and the loading of their contracts and evidence."""
