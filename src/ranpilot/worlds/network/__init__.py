"""The world `network`: an agent works on tickets in a ray-traced city, and is scored by what subscribers get."""
