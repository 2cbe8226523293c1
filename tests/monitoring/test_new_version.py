"""A version that is made while labels are being read gets its true coverage."""

from importlib import import_module
from types import SimpleNamespace

from coverset.monitoring.feedback import give_feedback, list_reader
from coverset.registry import queries
from coverset.settings import Settings
from coverset.storage.group_commit import Writer
from coverset.storage.tables import late_labels, ledgers
from tests.monitoring.traffic import label, monitor, serve
from tests.samples import CLASSES, coverage, outputs, probabilities_model
from tests.servers import ok


def test_a_version_made_during_feedback_is_judged_by_its_own_classes(service, database, name):
    probabilities_model(service, name)
    served = []

    def model(name):
        with database.read() as connection:
            return queries.get_model(connection, name)

    def slow_read(classes, new):
        ok(service.post(name, "versions", kind="probabilities", classes=CLASSES[::-1]), 201)
        ok(
            service.post(
                name, "calibrate", version=3, **outputs(200, 5, CLASSES[::-1]), activate=True
            ),
            201,
        )
        served.extend(serve(service, name, 300, data=outputs(300, 1, CLASSES[::-1])))
        return list_reader(*served[:2], Settings())(classes, new)

    recorder = SimpleNamespace(writer=Writer(database))
    registry = SimpleNamespace(model=model, database=database)
    assert give_feedback(registry, recorder, name, slow_read, new_labels=False).matched == 300
    report = monitor(service, name)
    assert (report["version"], report["coverage"]) == (4, coverage(served[2], served[1]))


def test_an_upgrade_mends_the_labels_that_were_taken_for_misses(service, database, name):
    probabilities_model(service, name)
    ids, labels, sets = serve(service, name, 300)
    label(service, name, ids, labels)
    migration = import_module("coverset.storage.migrations.versions.0002_identity_and_origins")
    with database.write() as connection:
        uid = queries.get_version(connection, name, "live").uid
        own = late_labels.c.ledger == connection.scalar(
            ledgers.select().where(ledgers.c.version == uid)
        )
        connection.execute(late_labels.update().where(own).values(covered=False))
        migration._mend_misses(connection, uid, CLASSES)
        mended = connection.execute(late_labels.select().where(own).order_by("position")).all()
    assert [row.covered for row in mended] == [
        y in each for y, each in zip(labels, sets, strict=True)
    ]
