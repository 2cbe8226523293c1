"""Settings, read from `COVERSET_*` variables. docs/reference/configuration.md explains each."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from coverset.errors import TooLarge

_MIB = 2**20


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return value


CommaList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]


class Limits(BaseSettings):
    """The most that one request may ask for."""

    model_config = SettingsConfigDict(env_prefix="COVERSET_", env_ignore_empty=True, frozen=True)

    max_body_bytes: PositiveInt = 1024 * _MIB
    max_body_pause_seconds: PositiveInt = 60
    max_unpacked_bytes: PositiveInt = 2048 * _MIB
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 25_000
    max_cells: PositiveInt = 200_000_000
    max_classes: PositiveInt = 25_000
    max_nesting: PositiveInt = 32
    max_folds: PositiveInt = 100
    max_jackknife_rows: PositiveInt = 5_000
    max_trees: PositiveInt = 5_000
    max_iterations: PositiveInt = 100_000
    max_hidden_units: PositiveInt = 8_192
    max_model_bytes: PositiveInt = 8192 * _MIB
    max_queued_jobs: PositiveInt = 100
    max_job_seconds: PositiveInt = 6 * 3600
    max_inspect_seconds: PositiveInt = 300

    def enforce(self, limit: str, amount: int, what: str) -> None:
        """Refuse an `amount` of `what` (a plural noun) that is past the named limit."""
        if amount > getattr(self, limit):
            raise TooLarge(f"{amount:,} {what} are too many. {self.describe(limit)}")

    def describe(self, limit: str) -> str:
        return f"The limit is {getattr(self, limit):,}, set by COVERSET_{limit.upper()}."


class Settings(Limits):
    host: str = "127.0.0.1"
    models_dir: Path = Path("models")
    database_url: str | None = Field(default=None, repr=False)
    blob_url: str | None = None
    dask_address: str | None = None

    admin_keys: CommaList = Field(default=(), repr=False)
    predict_keys: CommaList = Field(default=(), repr=False)
    allowed_hosts: CommaList = ()
    trusted_packages: CommaList = ()
    remote_hosts: CommaList = ()
    remote_timeout_seconds: PositiveFloat = 30
    webhook_url: HttpUrl | None = Field(default=None, repr=False)
    webhook_secret: str | None = Field(default=None, repr=False)

    run_jobs: bool = True
    fit_processes: NonNegativeInt = 0
    fit_niceness: NonNegativeInt = 19
    lease_seconds: PositiveFloat = 10
    max_concurrent_work: PositiveInt = 256
    model_cache_bytes: PositiveInt = 2048 * _MIB
    retention_days: PositiveFloat = 90
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    # Scratch files that the processes of one server share. `serve` sets it.
    runtime_dir: Path | None = None

    @field_validator("webhook_secret")
    @classmethod
    def _can_sign(cls, secret: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("webhook_url") is None:
            return secret
        from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

        with suppress(ValueError, EmptyWebhookSecretError):
            Webhook(secret or "")
            return secret
        raise PydanticCustomError(
            "secret",
            "A webhook needs a secret in base64, such as whsec_$(openssl rand -base64 32)",
        )

    @property
    def state_dir(self) -> Path:
        """Where the embedded registry lives."""
        return self.models_dir / ".state"
