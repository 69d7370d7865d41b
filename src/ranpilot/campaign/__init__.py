"""A supervisor picks each run's action under a contract, and leaves evidence that anyone can check."""
