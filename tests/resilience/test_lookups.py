import asyncio
import threading

from coverset.api.runtime import Runtime
from coverset.service.context import Service
from coverset.settings import Settings


def test_a_request_never_takes_the_answer_of_a_look_up_that_began_before_it(tmp_path, monkeypatch):
    runtime = Runtime(Service(Settings(models_dir=tmp_path)))
    runtime.background.start()
    live, has_read, may_answer = ["old"], threading.Event(), threading.Event()

    def slow_look_up(*_):
        found = live[0]
        has_read.set()
        assert may_answer.wait(60)
        return found

    async def requests():
        early = asyncio.create_task(runtime.load("m", "live"))
        await asyncio.to_thread(has_read.wait, 60)
        live[0] = "new"
        late = [asyncio.create_task(runtime.load("m", "live")) for _ in range(3)]
        await asyncio.sleep(0)
        may_answer.set()
        return await asyncio.gather(early, *late)

    monkeypatch.setattr(runtime.service.cache, "get", slow_look_up)
    try:
        assert asyncio.run(requests()) == ["old", "new", "new", "new"]
    finally:
        runtime.close()
