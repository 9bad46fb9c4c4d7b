from pages.common import setup

setup("Verdict")
