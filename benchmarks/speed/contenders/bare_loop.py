"""The SDK under `asyncio.gather`, with nothing stored. The argument names the client."""

import asyncio
import sys

from benchmarks.speed.contenders.asking import label_all
from benchmarks.speed.workload import MODEL, read_tickets, row_prompt, write_labels

if __name__ == "__main__":
    tickets = read_tickets()
    prompts = [row_prompt(ticket["body"]) for ticket in tickets]
    write_labels(tickets, asyncio.run(label_all(MODEL, prompts, aiohttp=sys.argv[1] == "aiohttp")))
