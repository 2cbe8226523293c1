"""Deletes, damage, backups and a full disk."""

import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coverset.export import to_skops as dump_model
from coverset.registry.records import RECORD_JSON
from coverset.registry.registry import Registry
from coverset.settings import Settings
from coverset.storage.blobs import Draft
from coverset.storage.packing import pack, unpack
from tests.needs import require
from tests.resilience.tools import (
    QUICK_FIT,
    answer,
    blob_files,
    database,
    forest,
    upload,
    versions,
)
from tests.samples import as_csv, blobs, outputs, probabilities_model
from tests.servers import Server, environment, ok, problem, wait_for

BACKUP_PAGE = Path(__file__).parents[2] / "docs/guides/backup.md"


def calibrated_forest(server, name, seed):
    rows = as_csv(["x0", "x1", "x2"], **blobs(60, seed + 1))
    return ok(upload(server, name, forest(seed), rows), 201)


def record_of(server, name, number):
    with database(server) as connection:
        query = "SELECT record FROM versions WHERE model = ? AND number = ?"
        return RECORD_JSON.validate_json(connection.execute(query, (name, number)).fetchone()[0])


def stored(server):
    return {file.name for file in blob_files(server)}


def test_a_delete_frees_its_own_blobs_and_no_shared_one(server, name):
    model, twin = dump_model(forest(701)), f"{name}-twin"
    for each, seed in ((name, 702), (twin, 703)):
        ok(upload(server, each, model, as_csv(["x0", "x1", "x2"], **blobs(60, seed))), 201)
    ok(server.post(name, "calibrate", **blobs(60, 704)), 201)
    first, second, third = (
        record_of(server, *at).blobs for at in ((name, 1), (name, 2), (twin, 1))
    )
    assert first & second & third
    assert first - second

    ok(server.http.delete(f"/models/{name}/versions/1"), 204)
    assert stored(server) & (first | second | third) == second | third
    ok(server.http.delete(f"/models/{name}"), 204)
    assert stored(server) & (first | second | third) == third
    assert answer(server, twin)
    ok(server.http.delete(f"/models/{twin}"), 204)
    assert not stored(server) & third


def test_a_refused_upload_and_a_deleted_refit_leave_nothing(server, name):
    before = stored(server)
    too_few = as_csv(["x0", "x1", "x2"], **blobs(5, 0))
    problem(upload(server, name, forest(705), too_few), 422, "too_few_rows")
    assert stored(server) <= before
    server.refitted(server.post(name, "refit", **blobs(60, 706), **QUICK_FIT))
    ok(server.post(name, "refit", **blobs(60, 707)), 202)
    ok(server.http.delete(f"/models/{name}"), 204)
    wait_for(lambda: stored(server) <= before, "the blobs to go", 10)


@pytest.mark.parametrize("interruption", [ValueError, KeyboardInterrupt])
def test_a_write_that_is_cut_short_leaves_only_what_others_hold(tmp_path, interruption):
    registry = Registry(Settings(models_dir=tmp_path))
    kept, lost = Draft(), Draft()
    shared = kept.add(b"shared")
    lost.add(b"shared")
    lost.add(b"own")
    with registry.blobs.storing(kept) as connection:
        registry.blobs.hold(connection, "someone", kept)
    with pytest.raises(interruption), registry.blobs.storing(lost):
        raise interruption
    registry.close()
    assert registry.store.names() == {shared}


def shift_probe(server, name):
    """Store other probabilities for the probe rows, as if a library now computed them otherwise."""
    folder, old = server.folder / ".state" / "blobs", record_of(server, name, 1).box.probe_blob
    arrays = unpack((folder / old).read_bytes())
    data = pack(**arrays | {"probabilities": arrays["probabilities"] + 0.001})
    new = hashlib.sha256(data).hexdigest()
    (folder / new).write_bytes(data)
    with database(server) as connection:
        connection.execute("UPDATE versions SET record = replace(record, ?, ?)", (old, new))


@pytest.mark.slow
def test_damage_stops_only_the_damaged_models_until_it_is_repaired(tmp_path):
    reasons = {
        "cut": "corrupt",
        "flipped": "corrupt",
        "gone": "No such file",
        "drift": "probe rows",
    }
    with Server(tmp_path / "models", run_jobs=False) as server:
        for seed, name in enumerate([*reasons, "sound"]):
            calibrated_forest(server, name, 10 * seed)
        before = {name: answer(server, name) for name in [*reasons, "sound"]}
        server.stop()
        folder = server.folder / ".state" / "blobs"
        shutil.copytree(folder, tmp_path / "backup")
        cut = folder / record_of(server, "cut", 1).box.parts[0].programs_blob
        cut.write_bytes(cut.read_bytes()[:100])
        flipped = folder / record_of(server, "flipped", 1).calibration.scores_blob
        data = bytearray(flipped.read_bytes())
        data[len(data) // 2] ^= 1
        flipped.write_bytes(data)
        (folder / record_of(server, "gone", 1).calibration.scores_blob).unlink()
        shift_probe(server, "drift")

        server.start()
        assert answer(server, "sound") == before["sound"]
        for name, reason in reasons.items():
            response = server.post(name, "predict_set", rows=[[0, 0, 0]])
            assert reason in problem(response, 503, "unavailable")
            assert "Retry-After" in response.headers

        shutil.copytree(tmp_path / "backup", folder, dirs_exist_ok=True)
        for name in ("cut", "flipped", "gone"):
            wait_for(lambda: server.post(name, "predict_set", rows=[[0, 0, 0]]).is_success, name)  # noqa: B023
            assert answer(server, name) == before[name]
        calibrated_forest(server, "drift", 30)
        assert answer(server, "drift") == before["drift"]


@pytest.mark.slow
def test_a_damaged_database_stops_the_start_with_one_line(tmp_path):
    (tmp_path / ".state").mkdir()
    (tmp_path / ".state" / "registry.db").write_bytes(b"not a database" * 1000)
    command = [sys.executable, "-m", "coverset", "worker", f"--models={tmp_path}"]
    ended = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert re.fullmatch(r".*damaged.*backup\.\n", ended.stderr)


@pytest.mark.slow
def test_backup_and_restore_work_as_documented(tmp_path):
    back_up, restore = re.findall(r"```sh\n(.*?)```", BACKUP_PAGE.read_text(), re.DOTALL)
    with Server(tmp_path / "models") as server:
        probabilities_model(server, "outputs")
        calibrated_forest(server, "forest", 0)
        before = {name: answer(server, name) for name in ("outputs", "forest")}
        unfinished = server.post("fitted", "refit", **blobs(60, 0), **QUICK_FIT)
        subprocess.run(["sh", "-ec", back_up], cwd=tmp_path, check=True)
        ok(server.http.delete("/models/forest"), 204)
        ok(server.post("outputs", "calibrate", **outputs(50, 1)), 201)
        server.kill()

        subprocess.run(["sh", "-ec", restore], cwd=tmp_path, check=True)
        server.start()
        assert {name: answer(server, name) for name in before} == before
        assert server.refitted(unfinished)["n"] == 60
        assert (
            ok(server.post("outputs", "calibrate", **outputs(50, 2), mode="append"), 201)["n"]
            == 250
        )


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=False)
    require(mounting.returncode == 0, "the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
def test_a_full_disk_refuses_writes_and_leaves_live_serving(small_disk):
    # The log and the temporary files are on it too.
    with Server(small_disk / "models", env={"TMPDIR": str(small_disk)}) as server:
        probabilities_model(server, "m")
        before, files = answer(server, "m"), stored(server)
        refusal = server.post("m", "calibrate", **outputs(150_000, 1))
        assert "No space left" in problem(refusal, 503, "unavailable")
        assert stored(server) == files

        filler = small_disk / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free))
        large = as_csv(["ant", "bee", "cow"], **outputs(40_000, 1))
        for response in (
            server.post("m", "calibrate", **outputs(50, 1)),
            server.post_file("m", "calibrate", large, label_column="label"),
            server.post("new", "refit", **blobs(60, 0), **QUICK_FIT),
        ):
            assert re.search("No space left|disk is full", problem(response, 503, "unavailable"))
        # Enough lines to fill the log's last page.
        for _ in range(100):
            problem(server.http.get("/models/absent"), 404, "not_found")
        assert answer(server, "m") == before
        assert server.is_ready()
        assert "coverset_live_version" in server.http.get("/metrics").text

        filler.unlink()
        assert len(versions(server, "m")) == 2
        server.refitted(server.post("new", "refit", **blobs(60, 0), **QUICK_FIT))
        ok(server.post("m", "calibrate", **outputs(50, 1)), 201)
