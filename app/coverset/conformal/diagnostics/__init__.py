"""Figures that say how well sets do, and whether rows can be trusted."""
