"""`saved app`: serve the dashboard."""

import argparse
import ipaddress
import json
import os
import socket

import psutil

from saved_engine.commands.parsing import Commands
from saved_engine.errors import InputError
from saved_engine.options import comma_separated, natural
from saved_engine.paths import DASHBOARD
from saved_engine.progress import console
from saved_engine.run import opened

LOOPBACK = "127.0.0.1"


def register(commands: Commands) -> None:
    parser = commands.add_parser("app", help="Open the dashboard.")
    parser.set_defaults(handler=serve)
    parser.add_argument("--port", type=natural, help="default: 8501, or the next that is free")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--read-only", action="store_true", help="let nobody sign in")
    parser.add_argument(
        "--share",
        action="append",
        default=[],
        metavar="RUN",
        help="let visitors see this run, with its model, inputs and labels; repeat for more",
    )
    parser.add_argument(
        "--host",
        type=ipaddress.ip_address,
        default=LOOPBACK,
        metavar="ADDRESS",
        help=f"the IP address to listen on, or 0.0.0.0 for all; default: {LOOPBACK}",
    )
    parser.add_argument(
        "--allowed-hosts",
        type=comma_separated(),
        default=[],
        metavar="NAME,...",
        help="names that visitors may reach it by, besides this computer's name and addresses",
    )
    parser.add_argument(
        "--trust-network",
        action="store_true",
        help="listen beyond loopback without --read-only, where the token can be overheard",
    )


def serve(args: argparse.Namespace) -> None:
    flags = streamlit_flags(args)
    with console() as progress:
        for run in args.share:
            opened(run).complete(progress=progress)
    os.environ["SAVED_SHARE"] = json.dumps(args.share)
    if args.read_only:
        os.environ["SAVED_READ_ONLY"] = "1"
    _run(flags)


def streamlit_flags(args: argparse.Namespace) -> list[str]:
    if not (args.host.is_loopback or args.read_only or args.trust_network):
        raise InputError(
            f"On {args.host}, your token would cross the network unencrypted, and whoever has it "
            "can run code as you. Add --read-only to serve only visitors, or --trust-network."
        )
    flags = [f"--server.address={args.host}"]
    flags += [f"--server.allowedHosts={name}" for name in allowed_hosts(args)]
    flags += [f"--server.port={args.port}"] if args.port else []
    flags += ["--server.headless=true"] if args.no_browser else []
    if args.host.is_unspecified:  # the address to print
        flags.append(f"--browser.serverAddress={_own_addresses()[0]}")
    return flags


def allowed_hosts(args: argparse.Namespace) -> list[str]:
    """Other names are refused, so that no web page can point a name of its own at this server."""
    names = [LOOPBACK, "localhost", *args.allowed_hosts]
    names += _own_addresses() if args.host.is_unspecified else [str(args.host)]
    if not args.host.is_loopback:
        names += [socket.gethostname(), f"{socket.gethostname().split('.')[0]}.local"]
    return list(dict.fromkeys(names))


def _own_addresses() -> list[str]:
    """This computer's IPv4 addresses, loopback last."""
    cards = psutil.net_if_addrs().values()
    found = [each.address for card in cards for each in card if each.family == socket.AF_INET]
    return sorted(found, key=lambda address: ipaddress.ip_address(address).is_loopback)


def _run(flags: list[str]) -> None:
    from streamlit.web.cli import main as streamlit

    streamlit(["run", str(DASHBOARD / "app.py"), *flags], prog_name="saved app")
