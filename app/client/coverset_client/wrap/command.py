"""The command. It imports the rest when it runs, so that the others need no web server."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Option

from coverset_client.cli import flags
from coverset_client.cli.session import LABEL_COLUMN, Session, calls_server
from coverset_client.cli.terminal import note
from coverset_client.errors import InvalidInput, quote_some
from coverset_client.wrap.columns import KIND_NAMES, with_flags

_KEY = "COVERSET_WRAP_KEY"
_EVERY_ADDRESS = ("0.0.0.0", "::")
_LIBRARIES = {"frame": "pandas", "array": "numpy"}


@calls_server(flags.PUSH)
def wrap(
    session: Session,
    context: Context,
    model: Annotated[
        str,
        Argument(
            help="A joblib or pickle file, an MLflow model folder, or module:function. "
            "Its code runs here."
        ),
    ],
    file: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, help="Rows to calibrate on at once.")
    ] = None,
    labels: Annotated[str | None, LABEL_COLUMN] = None,
    port: Annotated[int, Option(min=1, max=65535)] = 8080,
    register: Annotated[
        str | None, Option(metavar="NAME", help="Make it a remote model of the service.")
    ] = None,
    host: Annotated[str, Option(help=f"Any but loopback requires {_KEY}.")] = "127.0.0.1",
    advertise: Annotated[
        str | None,
        Option(metavar="URL", help="Where the service reaches it, such as http://model:8080."),
    ] = None,
    credential: Annotated[
        str, Option(help="NAME, where the service has the key in COVERSET_REMOTE_CREDENTIAL_NAME.")
    ] = "WRAP",
    column: Annotated[
        list[str] | None, Option(help=f"NAME or NAME:KIND, once for each. Kinds: {KIND_NAMES}.")
    ] = None,
    n_columns: Annotated[int | None, Option(min=1, help="It takes an array this wide.")] = None,
    text: Annotated[bool, Option("--text", help="It takes a list of strings.")] = False,
    classes: Annotated[
        list[str] | None, Option("--class", help="Once for each, in the order of its output.")
    ] = None,
    logits: Annotated[bool, Option("--logits", help="It answers with raw scores.")] = False,
    tolerance: Annotated[
        float | None, Option(help="How far rounding may move a probability; 0.001.")
    ] = None,
    **options: Any,
) -> None:
    """Serve a model from its own environment, for the service to call."""
    if (file is None) != (labels is None) or (file and not register):
        raise BadParameter("A file of rows, --label-column and --register go together.")
    if not file and (unused := [name for name, value in options.items() if value is not None]):
        raise BadParameter(f"Without a file of rows, nothing uses {quote_some(unused)}.")
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InvalidInput("This needs starlette and uvicorn: install coverset-client[wrap].")
    from coverset_client.wrap import server
    from coverset_client.wrap.loading import load
    from coverset_client.wrap.model import WrappedModel, choose_classes
    from coverset_client.wrap.registration import Registration, connect

    key = os.environ.get(_KEY, "").strip()
    if not key and not server.is_loopback(host):
        raise InvalidInput(
            f"Other machines could call the model on {host}. Set {_KEY} here, and "
            f'COVERSET_REMOTE_CREDENTIAL_{credential}="Bearer KEY" on the service.'
        )
    if register and host in _EVERY_ADDRESS and not advertise:
        raise BadParameter(f"Say where the service reaches it: --advertise http://NAME:{port}")
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    url = (advertise or address).rstrip("/").removesuffix(server.PATH) + server.PATH

    loaded = load(model)
    inputs = with_flags(loaded.inputs, column or (), n_columns, text)
    if (library := _LIBRARIES.get(inputs.form)) and not find_spec(library):
        raise InvalidInput(f"The model's rows need {library}. Install it here.")
    wrapped = WrappedModel(loaded, inputs, choose_classes(loaded.classes, classes or ()), logits)

    def announce() -> None:
        if register:
            secret = credential if key else None
            with connect(context.params["url"], context.params["key"]) as service:
                step = Registration(session, service, register, wrapped, url, secret, tolerance)
                step.run(file, labels, options)
        note(f"Serving {model} at {url}. Its sets need this to keep running.")

    with server.listen(host, port) as listener:
        server.serve(server.make_app(wrapped, key), listener, announce)
