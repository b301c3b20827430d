"""The options of every verb that calls a model."""

import argparse
import json
from typing import Any

from callwright.cli.options import positive

_SETTINGS = (
    *("model", "base_url", "api_key_env", "temperature", "max_tokens", "extra"),
    *("concurrency", "rate", "retries", "timeout", "token_budget"),
)


def add_endpoint(
    parser: argparse.ArgumentParser,
    temperature: float = 0.0,
    *,
    required: bool = True,
    local: bool = False,
) -> None:
    """With ``local``, the model may be a folder that runs with no server."""
    add = parser.add_argument_group("model").add_argument
    known = "the name that the server knows" + local * ", or with no --base-url a model's folder"
    add("--model", required=required, metavar="NAME", help=known)
    address = "such as http://localhost:8000/v1"
    add("--base-url", required=required and not local, metavar="URL", help=address)
    add("--api-key-env", metavar="NAME", help="the key's variable (default: OPENAI_API_KEY)")
    add("--temperature", type=float, default=temperature, metavar="T", help="default: %(default)s")
    longest = "per reply (default: the server's" + local * ", or 1024 for a folder" + ")"
    add("--max-tokens", type=positive, metavar="N", help=longest)
    add("--extra", type=_object, metavar="JSON", help="more fields for each request's body")
    at_once = "requests at a time" + local * ", or rows in a folder's batch" + " (default: 16)"
    add("--concurrency", type=positive, default=16, metavar="N", help=at_once)
    add("--rate", type=float, metavar="N", help="requests a minute (default: no limit)")
    add("--retries", type=int, default=4, metavar="N", help="per request (default: 4)")
    add("--timeout", type=float, default=300.0, metavar="S", help="per request (default: 300)")
    add("--token-budget", type=positive, metavar="N", help="stop after spending this many tokens")


def endpoint_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that ``add_endpoint`` stands for."""
    return {name: getattr(args, name) for name in _SETTINGS}


def _object(text: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text), dict):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("""expected a JSON object, such as '{"top_p": 0.9}'""")
