"""Text that announces shifts of the path gain: its wordings, and the seeded grammar that writes it."""
