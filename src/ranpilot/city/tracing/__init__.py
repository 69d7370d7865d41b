"""Making a city from a 3D scene. Only `raytracer` needs Sionna RT."""
