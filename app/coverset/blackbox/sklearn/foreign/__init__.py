"""Steps from trusted packages, which record their input each in its own way, or not at all."""
