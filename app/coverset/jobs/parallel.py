"""What the places that run fits have in common."""

# Options of `joblib.Parallel`, so that each result is stored, and shows as progress, at once.
AS_THEY_FINISH = {"return_as": "generator_unordered", "batch_size": 1}


class FitProcessDied(Exception):
    pass
