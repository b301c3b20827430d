"""The options that say where a long job runs."""

import argparse
from typing import Any


def add_placement(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        default="local",
        metavar="NAME",
        help="local (the default), ray, or the HOST:PORT of a Ray cluster",
    )
    parser.add_argument(
        "--work-dir", metavar="DIR", help="where shards are kept; a cluster's nodes must all see it"
    )


def placement(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that ``add_placement`` stands for."""
    return {"engine": args.engine, "work_dir": args.work_dir}
