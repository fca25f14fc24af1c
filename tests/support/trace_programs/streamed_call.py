"""One streamed completion through the openai SDK."""

import sys

import openai
from steps import step

completions = openai.OpenAI(base_url=f"{sys.argv[1]}/v1").chat.completions
with step():
    messages = [{"role": "user", "content": "Say something."}]
    for chunk in completions.create(model="gpt-4o-mini", messages=messages, stream=True):
        print(chunk.id, [choice.delta.content for choice in chunk.choices])
