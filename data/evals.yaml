models:
  bot:
    local: google/flan-t5-small
    params: {max_new_tokens: 24}
  grader:
    local: cross-encoder/nli-MiniLM2-L6-H768

suites:
  support:
    team: help-desk
    golden: golden/support.jsonl
    target:
      model: bot
      prompt: prompts/support.md
      retrieval: {index: kb/, top_k: 2, chunk_size: 120}
    checks:
      # An answer that fails one of these scores 0, with no judge call.
      - {type: no_refusal}
      - {type: max_length, value: 80}
      # An exact answer scores 1, with no judge call. Any other goes to the judge.
      - {type: equals, settles: true}
    judge: {model: grader, labels: labels/support.jsonl}
