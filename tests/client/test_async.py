import asyncio
import inspect
import pickle

import numpy as np
import pytest

from coverset import AsyncClient, Client, errors
from coverset.client import CoversetWarning
from coverset_client import batches
from tests.client import pumps
from tests.samples import CLASSES, outputs


def test_both_clients_have_every_method():
    def methods(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert methods(Client) ^ methods(AsyncClient) == {"close", "aclose"}
    assert not any(inspect.iscoroutinefunction(getattr(Client, name)) for name in methods(Client))


def test_it_answers_as_the_blocking_one_does(server, client, name, monkeypatch):
    monkeypatch.setattr(batches, "_PIECE_ROWS", 700)
    rows, labels = pumps.frame(1500, 2)

    async def main():
        async with pickle.loads(pickle.dumps(AsyncClient(server.url))) as other:
            await other.push(name, pumps.pipeline(), *pumps.frame(50, 1))
            answers = await asyncio.gather(*(other.predict_set(name, rows[n:]) for n in range(3)))
            # The blocking one works inside a loop too, as in a notebook.
            assert answers == [client.predict_set(name, rows[n:]) for n in range(3)]
            assert await other.evaluate(name, rows, labels) == client.evaluate(name, rows, labels)
            with pytest.warns(CoversetWarning, match="too_few_rows") as caught:
                await other.predict_set(name, rows[:1], alpha=0.001)
            assert caught[0].filename == __file__
            with pytest.raises(errors.InvalidInput, match=r"^rows\[1499\]"):
                await other.predict_set(name, rows.assign(heat=np.r_[np.ones(1499), np.inf]))
            version = await other.refit(name, *pumps.frame(60, 3), folds=2)
            assert version.n_models == 2

    asyncio.run(main())


def test_a_retry_makes_one_version_and_leaves_the_loop_free(relay, name):
    async def main():
        async with AsyncClient(relay.url) as client:
            await client.register(name, CLASSES)
            relay.faults = ["lose the answer"]
            task = asyncio.create_task(client.calibrate(name, *outputs(50, 0).values()))
            requests_seen = []
            while not task.done():
                requests_seen.append(len(relay.seen))
                await asyncio.sleep(0.01)
            # The loop turned during the pause between the two attempts.
            assert requests_seen.count(2) > 1
            assert (task.result().version, len(relay.seen)) == (2, 3)

    asyncio.run(main())
