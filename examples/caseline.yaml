failure_classes: [routing, tone, hallucination, refusal, format, tool_use]
