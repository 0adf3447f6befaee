"""Putting cases to a `python` or `command` target."""

import asyncio

from eval_assets.core.cases import Case
from eval_assets.core.settings import TargetConfig
from eval_assets.targets.code import CodeTarget


def complete_all(workspace, cases, **settings):
    """The completion of each case, or its exception. A text stands for a case with that input."""

    async def run():
        target = CodeTarget(TargetConfig(**settings), workspace)
        try:
            calls = (target.complete(Case("c", case) if isinstance(case, str) else case) for case in cases)
            return await asyncio.gather(*calls, return_exceptions=True)
        finally:
            await target.aclose()

    return asyncio.run(run())


def complete(workspace, case="hello", **settings):
    [outcome] = complete_all(workspace, [case], **settings)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


# The standard library's client starts far sooner than OpenAI's.
PLAIN_CLIENT = """\
import json, os, sys, urllib.request

URL = os.environ["OPENAI_BASE_URL"]

def post(path, url=URL, **body):
    request = urllib.request.Request(f"{url}/{path}", json.dumps(body).encode())
    return json.load(urllib.request.urlopen(request))

def ask(text, model="bot-1", **options):
    reply = post("chat/completions", model=model, messages=[{"role": "user", "content": text}], **options)
    return reply["choices"][0]["message"]["content"]

"""
