name: Help desk answers
description: A RAG eval. The model gets a question and passages, and a judge checks its answer against both the passages and the reference. The data is invented.
tags: [support, rag]
grade: [faithfulness, factuality]
sources:
  - upload: data/help-desk.jsonl
    columns:
      id: id
      passages: {role: input, also: context}
      question: input
      reference: output
split: {train: 0.3, val: 0.2, test: 0.5, seed: 7}
