"""Runs that are held in mid-table."""

import subprocess
import threading

from tests.support.tickets import label

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def hold_from(server, number):
    """Later replies wait for the event."""
    may_go_on = threading.Event()
    server.respond = lambda request: (len(server.requests) < number or may_go_on.wait(60)) and label(request)
    return may_go_on
