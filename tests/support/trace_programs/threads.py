"""64 requests from 8 threads."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import requests
from steps import step

own = threading.local()


def fetch(number):
    if not hasattr(own, "session"):
        own.session = requests.Session()
    with step():
        return own.session.get(f"{sys.argv[1]}/items/{number}").text


with ThreadPoolExecutor(8) as pool:
    print(*pool.map(fetch, range(64)), sep="\n")
