# yaml-language-server: $schema=evals.schema.json

# To let a model be the agent, remove `python` below, and uncomment every setting in this file.
# models:
#   bot: {model: gpt-6-luna, api_key_env: OPENAI_API_KEY}
#   customer: {model: gpt-6-luna, api_key_env: OPENAI_API_KEY}

suites:
  shop:
    golden: golden/shop.jsonl           # each case's `expected_state` and `expected_tools` are checked
    target:
      python: shop_agent:answer
      # model: bot
      # prompt: shop_prompt.md
      # tools: shop_tools.yaml
      # run_tools: shop_agent:Shop
    checks:
      - {type: max_steps, value: 8}
    # user: {model: customer}           # plays the customer in cases that you give a `goal`
    # repeats: 4                        # a case then passes only if it passes 4 times
