"""Where the dashboard and the shipped assets lie, in a checkout and in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
DASHBOARD = PACKAGE / "dashboard" if (PACKAGE / "dashboard").is_dir() else PACKAGE.parent
ASSETS = DASHBOARD / "assets"
