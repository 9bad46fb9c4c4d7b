"""`saved app`: serve the dashboard."""

import argparse
import os

from saved_engine.cli.options import Commands, natural
from saved_engine.paths import DASHBOARD


def register(commands: Commands) -> None:
    parser = commands.add_parser("app", help="Open the dashboard.")
    parser.set_defaults(handler=serve)
    parser.add_argument("--port", type=natural, help="default: 8501, or the next that is free")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--read-only", action="store_true", help="serve a room of visitors")


def serve(args: argparse.Namespace) -> None:
    from streamlit.web.cli import main as streamlit

    if args.read_only:
        os.environ["SAVED_READ_ONLY"] = "1"
    flags = [f"--server.port={args.port}"] if args.port else []
    flags += ["--server.headless=true"] if args.no_browser else []
    streamlit(["run", str(DASHBOARD / "app.py"), *flags], prog_name="saved app")
