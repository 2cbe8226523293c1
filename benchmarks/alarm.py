"""The alarm's false alarms and delays, by simulation: python -m benchmarks.alarm [RUNS]"""

import sys

import numpy as np

from tests.conformal.diagnostics import alarm_simulation


def overall(runs: int) -> None:
    for n in (100, 500, 2000, 100_000):
        for alphas in ((0.1,), alarm_simulation.MIXED, (0.01,), (0.5,)):
            rate = alarm_simulation.false_alarm_rate(n, alphas, runs)
            print(f"n {n}, α {alphas}: false alarms {rate:.2%}")
        for past, every in ((0, 1), (alarm_simulation.HEALTHY_LABELS, 1), (2000, 10)):
            found = alarm_simulation.delays(n, past, runs, every)
            caught, median = np.mean(found <= alarm_simulation.DROP_LABELS), np.median(found)
            print(f"n {n}, past {past}, 1 in {every}: caught {caught:.1%}, median {median:.0f}")
    for shares in ([0.1, 0.9], [0.5, 0.5], [1 / 3] * 3, [0.1] * 10):
        rates = (
            alarm_simulation.by_class_alarm_rate(np.array(shares), 10_000, runs, on)
            for on in (True, False)
        )
        print(np.round(shares, 2), "by class: {:.2%}; with no allowance {:.2%}".format(*rates))


def by_stratum(runs: int) -> None:
    for n in (100, 500):
        for k in (2, 10, 100):
            rate = alarm_simulation.strata_false_alarm_rate(k, n, runs)
            one, every = (alarm_simulation.strata_delays(k, n, runs, on) for on in (False, True))
            print(
                f"{k} strata of {n}: false alarms {rate:.2%}; one short: caught "
                f"{np.mean(one <= 1000):.1%}, median {np.median(one):.0f}; all short: caught "
                f"{np.mean(every <= 500):.1%}, median {np.median(every):.0f}"
            )


def picked(runs: int) -> None:
    print(
        f"a random tenth, 20 looks: {alarm_simulation.picked_rate(20_000, 0.1, 0.1, runs, 20):.2%}"
    )
    for count, single, several in ((100, 0, 1), (1000, 0, 0.1), (5000, 0.1, 0.2)):
        rate = alarm_simulation.picked_rate(count, single, several, runs)
        print(f"{count} rows, labels for {single} and {several}: picked {rate:.1%}")
    for k in (2, 10, 100):
        rates = [alarm_simulation.uneven_rate(k, count, runs) for count in (100, 1000, 5000)]
        print(f"{k} classes, 100, 1,000 and 5,000 random labels: uneven", rates)


def decisions(runs: int) -> None:
    for bound in (0.01, 0.02, 0.05, 0.2):
        rates = (alarm_simulation.decided_false_alarm_rate((bound,), runs, k) for k in (1, 10))
        print(f"max_error {bound}:", "false alarms {:.2%}; in 10 groups {:.2%}".format(*rates))
        for error in (2 * bound, 3 * bound, 0.5):
            delays = alarm_simulation.decided_delays(bound, error, runs)
            median, late = np.quantile(delays, (0.5, 0.95), method="higher")
            print(f"  error {error:.2f}: median {median:.0f}, 95% by {late:.0f}")


if __name__ == "__main__":
    for part in (overall, by_stratum, picked, decisions):
        part(int(sys.argv[1]) if sys.argv[1:] else 1000)
