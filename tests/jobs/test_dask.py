import pytest
from joblib import delayed

from coverset.errors import IncompatibleModel, Unavailable
from tests.scale.programs import DaskScheduler, DaskWorker

pytestmark = pytest.mark.slow


class Rows:
    """Counts how often it is sent, and arrives as a string."""

    sent = 0

    def __reduce__(self):
        self.sent += 1
        return str, ("rows",)


def test_a_cluster_gets_the_rows_once_and_must_match_the_service(monkeypatch):
    with DaskScheduler() as scheduler:
        from coverset.jobs import dask

        def lengths(rows):
            with dask.on_cluster(scheduler.address, rows) as (run, shared):
                return list(run(delayed(len)(shared) for _ in range(20)))

        with pytest.raises(Unavailable, match="Dask cluster") as no_worker:
            lengths(Rows())
        assert no_worker.value.passing
        with DaskWorker(scheduler):
            assert lengths(rows := Rows()) == [4] * 20
            assert rows.sent == 1
            monkeypatch.setattr(dask, "version", lambda _: "0.0")
            with pytest.raises(IncompatibleModel, match=r"scikit-learn 0\.0"):
                lengths(Rows())
