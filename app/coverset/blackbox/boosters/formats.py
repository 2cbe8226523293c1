"""Which library wrote a file, told from its content without importing any."""

from importlib.util import find_spec

from coverset.errors import IncompatibleModel

TITLES = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost"}


def library_of_file(data: bytes) -> str | None:
    start = data[:64].lstrip()
    if start.startswith(b"CBM1"):
        return "catboost"
    if start.startswith((b"tree\n", b"tree\r\n")):
        return "lightgbm"
    # JSON and UBJSON open alike.
    if start.startswith(b"{") and b"learner" in data and b"gradient_booster" in data:
        return "xgboost"
    return None


def require(library: str) -> None:
    if not find_spec(library):
        raise IncompatibleModel(
            f"The model needs {TITLES[library]}, which is not enabled on this server. Its operator "
            f"enables it with `pip install 'coverset[{library}]'`."
        )
