"""The speed benchmark's work on pydantic-evals. Arguments: the server's URL, and the project's folder."""

import asyncio
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator

IN_FLIGHT = 64
url, folder = sys.argv[1], Path(sys.argv[2])
prompt, rubric = ((folder / name).read_text() for name in ("prompt.md", "rubric.md"))
clients = {}
slots = {model: asyncio.Semaphore(IN_FLIGHT) for model in ("bot", "grader")}


async def ask(model, system, user):
    if model not in clients:
        clients[model] = AsyncOpenAI(base_url=url, api_key="unused", http_client=DefaultAioHttpClient())
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    async with slots[model]:
        reply = await clients[model].chat.completions.create(model=model, messages=messages)
    return reply.choices[0].message.content


async def answer(question):
    return await ask("bot", prompt, question)


@dataclass
class RulesThenJudge(Evaluator):
    async def evaluate(self, context):
        if context.expected_output not in context.output:
            return False
        material = f"{context.inputs}\n{context.expected_output}\n{context.output}"
        return json.loads(await ask("grader", rubric, material))["verdict"] == "pass"


async def main():
    rows = map(json.loads, (folder / "golden.jsonl").read_text().splitlines())
    cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["expected"]) for row in rows]
    dataset = Dataset(name="speed", cases=cases, evaluators=[RulesThenJudge()])
    report = await dataset.evaluate(answer, max_concurrency=3 * IN_FLIGHT, progress=False)
    print(report.averages().assertions)
    for client in clients.values():
        await client.close()


asyncio.run(main())
