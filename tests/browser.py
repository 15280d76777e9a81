"""Headless Chromium, kept off the network."""

import os
from contextlib import contextmanager

from selenium import webdriver

from tests.rig import program


@contextmanager
def chromium(width=1440, height=1000):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    quiet = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-sync"]
    quiet += [
        "disable-component-update",
        "host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
        f"window-size={width},{height}",
    ]
    for flag in quiet + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver
