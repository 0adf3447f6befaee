"""The speed benchmark's work on Inspect. Arguments: the server's URL, and the project's folder."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, GenerateConfig, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, system_message

IN_FLIGHT = 64
url, folder = sys.argv[1], Path(sys.argv[2])
prompt, rubric = ((folder / name).read_text() for name in ("prompt.md", "rubric.md"))


def model(name):
    config = GenerateConfig(max_connections=IN_FLIGHT)
    # A key of its own, since Inspect shares one connection limit among the models of a key.
    return get_model(f"openai-api/loopback/{name}", base_url=url, api_key=name, config=config)


@scorer(metrics=[mean()])
def rules_then_judge():
    grader = model("grader")

    async def score(state, target):
        if target.text not in state.output.completion:
            return Score(value=0)
        material = f"{state.input_text}\n{target.text}\n{state.output.completion}"
        reply = await grader.generate([ChatMessageSystem(content=rubric), ChatMessageUser(content=material)])
        return Score(value=int(json.loads(reply.completion)["verdict"] == "pass"))

    return score


rows = map(json.loads, (folder / "golden.jsonl").read_text().splitlines())
samples = [Sample(id=row["id"], input=row["input"], target=row["expected"]) for row in rows]
task = inspect_ai.Task(samples, solver=[system_message(prompt), generate()], scorer=rules_then_judge())
[log] = inspect_ai.eval(
    task,
    model("bot"),
    max_samples=3 * IN_FLIGHT,
    display="none",
    log_dir=str(folder / "logs"),
    log_realtime=False,
)
print(log.results.scores[0].metrics["mean"].value)
