"""What every use case works with."""

from coverset.jobs.queue import Queue
from coverset.monitoring.alarms import AlarmCheck
from coverset.monitoring.recorder import Recorder
from coverset.monitoring.report import Monitor
from coverset.registry.registry import Registry
from coverset.serving.version_cache import VersionCache
from coverset.settings import Settings


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.registry = Registry(settings)
        self.cache = VersionCache(self.registry, settings)
        self.queue = Queue(self.registry, settings)
        self.recorder = Recorder(self.registry.database, settings)
        self.monitor = Monitor(self.registry, self.cache)
        self.alarms = AlarmCheck(self.registry, self.monitor)

    def close(self) -> None:
        self.recorder.writer.close()
        self.registry.close()
