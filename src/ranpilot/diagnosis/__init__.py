"""Finding a drive test's problems, their causes and the changes that would fix them."""
