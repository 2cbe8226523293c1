"""The method as plain loops in exact fractions, sharing no code with the package."""

from fractions import Fraction
from math import ceil, comb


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


def binomial_cdf(k, m, p):
    return sum(comb(m, i) * p**i * (1 - p) ** (m - i) for i in range(k + 1))


def decision_threshold(tops, wrong, max_error, confidence=0.95):
    """The least top probability that decides, or None."""
    n, share, p = len(tops), (1 - confidence) / 3, Fraction(str(max_error))
    falling = sorted(tops, reverse=True)
    thresholds = sorted({falling[ceil(Fraction(i * n, 200)) - 1] for i in range(1, 201)})[::-1]
    first = next((m for m in range(1, n) if (1 - max_error) ** m <= share), n)
    starts = [round(first * (n / first) ** (i / 3)) for i in range(3)]
    lowest, level = None, 0
    for threshold in thresholds:
        outcomes = [bad for top, bad in zip(tops, wrong, strict=True) if top >= threshold]
        while starts and starts[0] <= len(outcomes):
            starts.pop(0)
            level += share
        if level and binomial_cdf(sum(outcomes), len(outcomes), p) <= level:
            lowest = threshold
        else:
            level = 0
    return lowest
