"""The method as plain loops in exact fractions, sharing no code with the package."""

from fractions import Fraction


def score(probabilities, label, u, name="aps", raps_lambda=0.01, raps_k=5, saps_lambda=0.1):
    p = [Fraction(value) for value in probabilities]
    if name == "lac":
        return 1 - p[label]
    ranking = sorted(range(len(p)), key=lambda each: (-p[each], each))
    rank = ranking.index(label) + 1
    if name == "top_k":
        return rank - Fraction(u)
    if name == "saps":
        top, u = p[ranking[0]], Fraction(u)
        return (1 - u) * top if rank == 1 else top + (rank - 1 - u) * Fraction(saps_lambda)
    value = sum(p[each] for each in ranking[:rank]) - Fraction(u) * p[label]
    if name == "raps":
        value += Fraction(raps_lambda) * max(0, rank - raps_k)
    return value


def set_and_p_values(rows, candidates, alpha, method, scope, group):
    """`rows` holds (score, model, label, group); candidates[model][label] is the new row's E."""
    kept, p_values = set(), []
    n_classes = len(candidates[0])
    for label in range(n_classes):
        if scope == "marginal":
            strata = [rows]
        elif scope == "label":
            strata = [[row for row in rows if row[2] == label]]
        elif scope == "label_max":
            strata = [[row for row in rows if row[2] == each] for each in range(n_classes)]
        else:
            strata = [[row for row in rows if row[3] == group]]
        lowest = min(scores[label] for scores in candidates)
        best = 0
        for stratum in strata:
            count = 0
            for value, model, _, _ in stratum:
                own = lowest if method == "jackknife_minmax" else candidates[model][label]
                count += value < own
            n = len(stratum)
            if count < (1 - Fraction(str(alpha))) * (n + 1):
                kept.add(label)
            best = max(best, (n + 1 - count) / (n + 1))
        p_values.append(best)
    return kept, p_values
