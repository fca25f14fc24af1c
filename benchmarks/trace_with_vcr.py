"""Run a Python program inside a vcrpy cassette: MODE CASSETTE PROGRAM [ARGUMENTS...]."""

import runpy
import sys

import vcr

mode, cassette, *sys.argv = sys.argv[1:]
with vcr.use_cassette(cassette, record_mode=mode, match_on=["method", "uri", "body"]):
    runpy.run_path(sys.argv[0], run_name="__main__")
