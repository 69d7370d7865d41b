"""Drive tests: their tables, their geometry, the evidence about each cell, and what it means."""
