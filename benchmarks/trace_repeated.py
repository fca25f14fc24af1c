"""Requests in a row, to time a step: `fetch` on one connection, `connect` on new ones, or `model`."""

import os
import sys

import requests
from steps import step

kind, count, url = sys.argv[1], int(sys.argv[2]), sys.argv[3]
session = requests.Session()
for number in range(count):
    if kind == "model":
        messages = [{"role": "user", "content": f"Give {number + 2} reasons to keep a library open late."}]
        asked = {"messages": messages, "max_tokens": 48, "seed": 7}
        login = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        with step():
            reply = session.post(f"{url}/chat/completions", json=asked, headers=login)
    else:
        with step():
            reply = session.get(f"{url}/items/{number}")
    if kind == "connect":
        session.close()
    reply.raise_for_status()
    print(reply.text)
