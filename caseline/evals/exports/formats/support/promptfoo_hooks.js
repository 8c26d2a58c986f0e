// Promptfoo passes a test that has no assertion.
const UNGRADED = {
  type: 'javascript',
  metric: 'ungraded',
  value: `({pass: false, score: 0, reason: '${NO_VERDICT}, as the case has no grader. Add assertions under defaultTest'})`,
};

// Prepares a run under an export's own config. `INSTRUCTIONS` has what each kind of case asks for after its question.
function beforeAll({ suite }) {
  for (const test of suite.tests ?? []) {
    const instruction = INSTRUCTIONS[test.metadata?.caseline_form ?? ''];
    // Promptfoo would render a var that is a string as a template.
    if (instruction) test.vars = { ...test.vars, caseline_instruction: [instruction] };
    if (!test.assert?.length && !suite.defaultTest?.assert?.length) test.assert = [UNGRADED];
  }
  const hasJudge = !!(suite.defaultTest?.options?.provider ?? suite.defaultTest?.provider);
  for (const provider of suite.providers) {
    if (!hasJudge) keepFromJudgingItself(provider);
    if (provider.config) provider.config.showThinking ??= false;
    const call = provider.callApi.bind(provider), [, respell] = SPELLINGS.find(([id]) => id.test(provider.id())) ?? [];
    provider.callApi = async (prompt, ...more) => withoutAsides(await call(inOwnSpelling(prompt, respell), ...more), provider);
  }
  return { suite };
}

// Promptfoo picks its default judge by the API keys that it finds, and that may be the model under test.
function keepFromJudgingItself(provider) {
  const kind = Object.getPrototypeOf(provider), call = kind.callApi;
  if (!call || !provider.modelName) return;
  kind.callApi = function (prompt, context, ...more) {
    const isOwnJudge = context?.prompt?.label === 'llm-rubric' && this.modelName === context.originalProvider?.modelName;
    if (isOwnJudge) return Promise.resolve({ error: `${NO_VERDICT}, as the model would judge itself. Name a judge with --grader` });
    return call.call(this, prompt, context, ...more);
  };
}

// For OpenAI's responses and for Gemini, Promptfoo joins reasoning and searches to the answer. The raw reply has them apart.
function withoutAsides(response, provider) {
  const { raw, output } = response ?? {};
  const isKnown = raw?.object === 'response' || Array.isArray(raw?.candidates);
  if (!isKnown || !isText(output) || response.error || provider.config?.functionToolCallbacks) return response;
  try {
    const { text, calls } = readReply(raw, true);
    const lines = calls.map(call => JSON.stringify({ type: 'function_call', ...call }));
    return { ...response, output: [text, ...lines].filter(Boolean).join('\n') };
  } catch (error) {
    return { ...response, error: error.message };
  }
}

// A chat's earlier calls are exported in the form of OpenAI's chat API, which Promptfoo hands to every provider as it is.
function inOwnSpelling(prompt, respell) {
  const messages = parseJson(prompt);
  if (!respell || !Array.isArray(messages) || !messages.some(message => message?.tool_calls)) return prompt;
  const names = new Map();
  const turns = messages.map(({ role, content, tool_calls: made = [], tool_call_id: id }) => {
    const calls = made.map(call => ({ id: call.id, ...callOf(call) }));
    calls.forEach(call => names.set(call.id, call.name));
    return { role, content, calls, id, name: names.get(id) };
  });
  return JSON.stringify(respell(turns));
}

// The results of one turn's calls go back as the parts of one message.
function inParts(turns, partsOf, key = 'content', assistant = 'assistant') {
  const messages = [];
  turns.forEach((turn, place) => {
    const role = { tool: 'user', assistant }[turn.role] ?? turn.role;
    if (role === 'system') messages.push({ role, content: turn.content });
    else if (role === 'user' && turns[place - 1]?.role === 'tool') messages.at(-1)[key].push(...partsOf(turn));
    else messages.push({ role, [key]: partsOf(turn) });
  });
  return messages;
}

const spoken = (content, asPart) => isText(content) ? [content].filter(Boolean).map(asPart) : content ?? [];
const SPELLINGS = [
  [/^(?:openai|azure):responses/, turns => turns.flatMap(({ role, content, calls, id }) => {
    if (role === 'tool') return [{ type: 'function_call_output', call_id: id, output: content }];
    const made = calls.map(call => ({ type: 'function_call', call_id: call.id, name: call.name, arguments: JSON.stringify(call.arguments) }));
    return content ? [{ role, content }, ...made] : made;
  })],
  [/^anthropic:|^bedrock:converse:/, turns => inParts(turns, ({ role, content, calls, id }) => {
    if (role === 'tool') return [{ type: 'tool_result', tool_use_id: id, content }];
    const made = calls.map(call => ({ type: 'tool_use', id: call.id, name: call.name, input: call.arguments }));
    return [...spoken(content, text => ({ type: 'text', text })), ...made];
  })],
  [/^(?:google|vertex):.*gemini/, turns => inParts(turns, ({ role, content, calls, name }) => {
    if (role === 'tool') return [{ functionResponse: { name, response: { output: content } } }];
    return [...spoken(content, text => ({ text })), ...calls.map(call => ({ functionCall: { name: call.name, args: call.arguments } }))];
  }, 'parts', 'model').map(message => message.role === 'system' ? { role: 'system', parts: [{ text: message.content }] } : message)],
];

module.exports = { beforeAll };
