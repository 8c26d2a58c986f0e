name: Support intents
description: Support tickets from the warehouse. The data is invented.
sources:
  - sql: SELECT ticket, message, label FROM tickets WHERE label IS NOT NULL
    database: ../warehouse.duckdb
    deps: [warehouse/tickets]
    columns: {ticket: id, message: input, label: output}
split: {seed: 7}
exports: []
