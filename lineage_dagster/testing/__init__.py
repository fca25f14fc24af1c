"""For tests that should cost nothing: `sandbox`, and the scriptable model server behind it.

The server speaks Chat Completions, Responses and Anthropic's Messages, each with batches.

Example:
    >>> from openai import OpenAI
    >>> with ModelServer() as server:
    ...     server.script("Hello.")
    ...     client = OpenAI(base_url=server.url, api_key="unused")
    ...     said = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
    >>> said.choices[0].message.content, server.prompts
    ('Hello.', ['Hi'])
"""

from lineage_dagster.testing.exchanges import Received, Reply
from lineage_dagster.testing.sandboxes import sandbox
from lineage_dagster.testing.server import ModelServer

__all__ = ["ModelServer", "Received", "Reply", "sandbox"]
