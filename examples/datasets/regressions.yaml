name: Assistant regressions
description: Production traces of the support assistant, waiting for their expected answers. The data is invented.
tags: [support, traces]
sources:
  - traces:
      store: otlp
      path: data/traces/*.jsonl
      redact: true
    schedule: "0 * * * *"
split: {seed: 7}
