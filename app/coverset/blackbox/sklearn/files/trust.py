"""The packages that the operator trusts, whose classes and functions a model may hold too."""

import re
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import packages_distributions

from coverset.errors import UnsafeModel, quote_some
from coverset.settings import Settings

# What the allow-list leaves out of these, it leaves out for a reason.
_NEVER_ADVISED = frozenset({*sys.stdlib_module_names, "numpy", "scipy", "sklearn", "coverset"})


def untrusted(names: set[str]) -> set[str]:
    """Those of the dotted names that no trusted package defines.

    Each process reads the setting for itself, so that nothing in a request or a job can carry it.
    """
    packages = _modules(Settings().trusted_packages) if names else ()
    return {name for name in names if not _is_defined_in(name, packages)}


def refusal(names: set[str]) -> UnsafeModel:
    packages = {name.removeprefix("functools.partial of ").partition(".")[0] for name in names}
    advice = "Build it from scikit-learn's own steps"
    if "__main__" in packages:
        advice = (
            "Move what your script defines into a package that the server has installed and lists "
            "in COVERSET_TRUSTED_PACKAGES"
        )
    elif others := sorted(packages - _NEVER_ADVISED):
        advice = (
            f"Its operator can install {quote_some(others)} and list that in "
            "COVERSET_TRUSTED_PACKAGES, on the server and its workers. Have that done"
        )
    return UnsafeModel(
        f"The model holds {quote_some(sorted(names))}, which this server does not load. {advice}, "
        "or serve the model through `coverset wrap`."
    )


@cache
def _modules(listed: tuple[str, ...]) -> tuple[str, ...]:
    """A package may be listed as it is imported, or as it is installed."""
    if not listed:
        return ()
    wanted = set(map(_canonical, listed))
    installed = packages_distributions().items()
    return *listed, *(module for module, owners in installed if wanted & {*map(_canonical, owners)})


def _canonical(distribution: str | None) -> str:
    return re.sub(r"[-_.]+", "-", distribution or "").lower()


def _is_within(module: str, packages: tuple[str, ...]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def _is_defined_in(name: str, packages: tuple[str, ...]) -> bool:
    module, _, attribute = name.rpartition(".")
    if not _is_within(module, packages) or "__main__" in module.split("."):
        return False
    try:
        found = getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise UnsafeModel(
            f"The model holds {quote_some([name])}, whose package is in COVERSET_TRUSTED_PACKAGES, "
            f"but the server cannot import it ({error!s:.200}). Install there the version that "
            "fitted the model."
        ) from error
    # A module also has the names that it imports from elsewhere.
    return _is_within(str(getattr(found, "__module__", "")), packages)
