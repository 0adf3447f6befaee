"""The floor of the speed benchmark: what Dagster and the calls cost, with no eval-assets.

It makes a new SQLite instance, and materializes one partition of a chain with as many steps, assets and checks as
`eval-assets run` has. One step makes the benchmark's calls. No call is recorded, and no result is written.
Arguments: the server's URL, and the project's folder.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

import aiohttp
import dagster as dg

IN_FLIGHT = 64
SETTINGS = {
    "telemetry": {"enabled": False},
    "compute_logs": {
        "module": "dagster.core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
}
url, folder = sys.argv[1], Path(sys.argv[2])
prompt, rubric = ((folder / name).read_text() for name in ("prompt.md", "rubric.md"))
tuples = dg.DynamicPartitionsDefinition(name="tuples")


async def score():
    slots = {model: asyncio.Semaphore(IN_FLIGHT) for model in ("bot", "grader")}

    async def ask(model, system, user):
        body = {
            "model": model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        }
        async with slots[model], session.post(f"{url}/chat/completions", json=body) as reply:
            return (await reply.json())["choices"][0]["message"]["content"]

    async def passes(case):
        output = await ask("bot", prompt, case["input"])
        if case["expected"] not in output:
            return False
        verdict = await ask("grader", rubric, f"{case['input']}\n{case['expected']}\n{output}")
        return json.loads(verdict)["verdict"] == "pass"

    cases = map(json.loads, (folder / "golden.jsonl").read_text().splitlines())
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        results = await asyncio.gather(*map(passes, cases))
    print(sum(results) / len(results))


def step(assets, work=None):
    """`assets` gives each asset's parents and its number of checks."""
    checks = {name: [f"check_{n}" for n in range(count)] for name, (_, count) in assets.items()}

    @dg.multi_asset(
        name=next(iter(assets)),
        partitions_def=tuples,
        specs=[dg.AssetSpec(name, deps=parents, code_version="1") for name, (parents, _) in assets.items()],
        check_specs=[dg.AssetCheckSpec(check, asset=name) for name in assets for check in checks[name]],
    )
    def made():
        if work:
            asyncio.run(work())
        for name in assets:
            results = [dg.AssetCheckResult(passed=True, asset_key=name, check_name=c) for c in checks[name]]
            yield dg.MaterializeResult(
                asset_key=name, data_version=dg.DataVersion("1"), check_results=results
            )

    return made


chain = [
    step({"golden_set": ([], 1)}),
    step({"subject": ([], 0)}),
    step({"labels": ([], 0)}),
    step({"judge_calibration": (["labels"], 1)}),
    step(
        {
            "generations": (["golden_set", "subject"], 2),
            "check_results": (["generations"], 1),
            "judgments": (["check_results"], 1),
        },
        score,
    ),
    step({"run_results": (["judgments"], 1)}),
]
with tempfile.TemporaryDirectory() as home, dg.DagsterInstance.local_temp(home, SETTINGS) as instance:
    instance.add_dynamic_partitions("tuples", ["speed"])
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    dg.materialize(chain, run_config=quiet, instance=instance, partition_key="speed")
