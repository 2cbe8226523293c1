"""Alembic migrations, which `Database` runs when it opens."""
