import pytest

from coverset.errors import InvalidInput, NotFound, Overloaded, ResultWarning
from coverset.jobs.queue import Disowned, Queue
from coverset.registry.idempotency import Receipt
from coverset.storage.blobs import Draft
from coverset.storage.tables import jobs
from tests.registry.versions import at_once, calibrated


@pytest.fixture
def queue(registry, settings):
    return Queue(registry, settings.model_copy(update={"lease_seconds": 600, "max_queued_jobs": 6}))


def submit(queue, model="m", receipt=None):
    draft = Draft()
    draft.add(f"rows of {model}".encode())
    warnings = [ResultWarning("code", "message")]
    return queue.submit(model, "plan", draft, needs=[], total=2, warnings=warnings, receipt=receipt)


def end_leases(registry):
    with registry.database.write() as connection:
        connection.execute(jobs.update().values(lease_ends_at=0))


def finish(registry, queue, job):
    record, draft = calibrated(job.attempt)
    with registry.blobs.storing(draft) as connection:
        version = registry.add_version(connection, job.model, record, activate=True)
        queue.succeed(connection, job, version.number, True, [])
    return version


def test_a_job_goes_from_queued_to_succeeded(registry, queue):
    job = submit(queue)
    assert queue.get(job.id) == job
    assert (job.status, job.warnings) == ("queued", (ResultWarning("code", "message"),))
    version = finish(registry, queue, queue.claim())
    done = queue.get(job.id)
    assert (done.status, done.version, done.activated) == ("succeeded", 1, True)
    assert queue.cancel(job.id) == done
    assert queue.counts() == {"succeeded": 1}
    assert registry.store.names() == version.record.blobs


def test_workers_at_once_take_a_job_each(queue):
    submitted = [submit(queue, f"m{number}").id for number in range(4)]
    claimed = [job.id for job in at_once(6, lambda _: queue.claim()) if job]
    assert sorted(claimed) == sorted(submitted)


def test_a_models_jobs_run_in_order_and_one_at_a_time(registry, queue):
    first, second, other = submit(queue), submit(queue), submit(queue, "other")
    running = queue.claim()
    assert (running.id, queue.claim().id, queue.claim()) == (first.id, other.id, None)
    finish(registry, queue, running)
    assert queue.claim().id == second.id
    assert [job.id for job in queue.newest("m", None, 5)] == [second.id, first.id]
    assert [job.id for job in queue.newest(None, "running", 1)] == [other.id]


def test_the_next_owner_resumes_and_the_late_one_is_refused(registry, queue):
    submit(queue)
    late = queue.claim()
    queue.save_step(late, "0", "kept", Draft(), 1, 2)
    end_leases(registry)
    heir = queue.claim()
    assert (heir.attempt, heir.done, queue.checkpoints(heir)) == (2, 1, {"0": "kept"})
    for write in (
        lambda: queue.renew(late),
        lambda: queue.save_step(late, "1", "late", Draft(), 2, 2),
        lambda: queue.replan(late, "late", []),
        lambda: queue.fail(late, InvalidInput("late")),
        lambda: queue.hand_back(late),
        lambda: queue.crashed(late, "late"),
        lambda: finish(registry, queue, late),
    ):
        with pytest.raises(Disowned):
            write()
    assert queue.get(heir.id) == heir
    version = finish(registry, queue, heir)
    assert registry.model("m").versions == [version]


def test_a_renewed_lease_keeps_the_job(registry, queue):
    submit(queue)
    job = queue.claim()
    end_leases(registry)
    queue.renew(job)
    assert queue.claim() is None


def test_three_deaths_without_progress_fail_the_job(registry, queue):
    job = submit(queue)
    for attempt in range(1, 6):
        claimed = queue.claim()
        assert claimed.attempt == attempt
        if attempt == 3:
            queue.save_step(claimed, "0", "progress", Draft(), 1, 2)
        end_leases(registry)
    assert queue.claim() is None
    assert queue.get(job.id).error_code == "worker_died"


def test_handing_back_is_no_death(queue):
    job = submit(queue)
    for _ in range(4):
        queue.hand_back(queue.claim())
    assert queue.get(job.id).status == "queued"


def test_cancelling_or_deleting_disowns_the_worker(registry, queue):
    submit(queue, "cancelled")
    submit(queue, "deleted")
    cancelled, deleted = queue.claim(), queue.claim()
    assert queue.cancel(cancelled.id).status == "cancelled"
    registry.delete_model("deleted")
    assert registry.store.names() == set()
    for job in (cancelled, deleted):
        with pytest.raises(Disowned):
            finish(registry, queue, job)
    with pytest.raises(NotFound):
        queue.get(deleted.id)
    assert [model.versions for model in registry.models()] == [[]]


def test_any_text_can_be_an_error(queue):
    job = submit(queue)
    queue.fail(queue.claim(), InvalidInput("é \0 \ud800"))
    assert queue.get(job.id).error == "é ? ?"


def test_retries_at_once_make_one_job(queue):
    receipt = Receipt("m", "key", "contents")
    assert len({job.id for job in at_once(4, lambda _: submit(queue, receipt=receipt))}) == 1


def test_a_full_queue_refuses(queue):
    at_once(6, lambda _: submit(queue))
    with pytest.raises(Overloaded, match="COVERSET_MAX_QUEUED_JOBS"):
        submit(queue)
