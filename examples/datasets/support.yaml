name: Support intents
description: First messages of support chats, with the team that should answer. The data is invented.
tags: [support, en]
labels: [billing, delivery, returns, account]
sources:
  - upload: data/tickets.csv
    columns: {ticket: id, message: input, label: output}
holdout: 20
split: {train: 0.70, val: 0.15, test: 0.15, seed: 7, stratify: label}
