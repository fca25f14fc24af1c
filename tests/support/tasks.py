"""Task graphs as a planner writes them."""

import json


def node(name, *inputs, join="all_of", prompt=None, tools=None, **terms):
    contract = {"fields": [], "must_contain": [], "max_words": None, **terms}
    written = {
        "id": name,
        "prompt": prompt or name,
        "inputs": list(inputs),
        "join": join,
        "contract": contract,
    }
    return written if tools is None else {**written, "tools": tools}


def graph(*nodes):
    return json.dumps({"nodes": nodes})


def is_for_planner(request):
    return request.body["messages"][0]["role"] == "system"


def node_prompt(request):
    return request.body["messages"][0]["content"].partition("\n")[0]
