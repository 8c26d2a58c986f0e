name: Orders agent
description: An agent eval. The model is offered three tools, and passes if it makes the expected calls. The data is invented.
tags: [support, agent]
sources:
  - upload: data/orders-agent.jsonl
    columns: {id: id, message: input, tools: tools, calls: expected_tools}
split: {train: 0.25, val: 0.25, test: 0.5, seed: 7}
