"""A model and a web tool take turns, and each request holds all the replies so far."""

import json
import sys

import openai
import requests
from steps import step

completions = openai.OpenAI(base_url=f"{sys.argv[1]}/v1").chat.completions
tools = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]
messages = [{"role": "user", "content": "Research this."}]
with requests.Session() as web:
    while True:
        with step():
            reply = completions.create(model="gpt-4o-mini", messages=messages, tools=tools).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            break
        for call in reply.tool_calls:
            with step():
                found = web.get(f"{sys.argv[1]}/search", params=json.loads(call.function.arguments)).text
            messages.append({"role": "tool", "tool_call_id": call.id, "content": found})
print(json.dumps(messages, indent=1))
