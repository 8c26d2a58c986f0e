failure_classes: [wrong_intent, made_up_fact, refusal, tool_error]
