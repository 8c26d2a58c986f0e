// What the assertions of an export call. It is the twin of verdicts.py and prompts.py in caseline/core/model/checks.
const wantedJson = value => isText(value) && parseJson(value) !== undefined ? parseJson(value) : value;
const isStructure = value => !!value && typeof value === 'object';

// `reading` is `calls` if the case expects tool calls, and `json` if a structure is the answer itself.
function replyTo(output, context, reading, wanted = []) {
  if (reading !== 'json') {
    // Promptfoo's providers for agents list their calls in the metadata.
    const reply = readReply(output, reading === 'calls'), metadata = context.metadata ?? {};
    if (!reply.calls.length && metadata.toolCalls) reply.calls = readReply(metadata.toolCalls, true).calls;
    reply.passages ??= passagesIn(metadata);
    return reply;
  }
  if (isText(output)) return newReply(withoutThinking(output));
  try {
    const reply = readReply(output, false);
    if (!wanted.some(value => sameJson(wantedJson(value), output)) && isStructure(statedJson(reply.text))) return reply;
  } catch (error) {
    if (!(error instanceof NoVerdictError)) throw error;
  }
  return newReply(JSON.stringify(output));
}

function makesCalls(expected, reply, grader) {
  const left = [...reply.calls];
  if (left.length > expected.length && !grader.extra_calls) return false;
  for (const wanted of grader.ordered_calls ? expected : expected.toSorted((one, other) => ('arguments' in other) - ('arguments' in one))) {
    const at = left.findIndex(call => call.name === wanted.name && (!('arguments' in wanted) || sameJson(wanted.arguments, call.arguments)));
    if (at < 0) return false;
    if (grader.ordered_calls) left.splice(0, at + 1);
    else left.splice(at, 1);
  }
  return true;
}

const MATCHERS = {
  answer: (value, { text }, grader) => grader.all ? givesAllAnswers(value.map(printed), text, grader) : givesAnswer(printed(value), text, grader),
  number: (value, { text }, grader) => givesAmount(printed(value), text, grader),
  math: (value, { text }, grader) => givesAmount(printed(value), text, grader),
  json: (value, { text }) => sameJson(wantedJson(value), statedJson(text)),
  choice: (value, { text }, grader) => sameSet(namedOptions(text, grader.choices, grader.all), [value].flat()),
  tools: makesCalls,
  equals: (value, { text }) => isStructure(value) ? sameJson(value, parseJson(text)) : printed(value) === text,
  iequals: (value, { text }) => printed(value).toLowerCase() === text.toLowerCase(),
  contains: (value, { text }) => text.includes(printed(value)),
  icontains: (value, { text }) => text.toLowerCase().includes(printed(value).toLowerCase()),
  regex: (value, { text }) => new RegExp(printed(value)).test(text),
};

function grade(output, context) {
  const { config } = context, grader = { labels: caseline.labels[config.labels], ...JSON.parse(config.grader) };
  const kind = grader.type.replace(/^not-/, ''), values = grader.any ? grader.value : [grader.value];
  try {
    if (config.labels && !grader.labels) throw new NoVerdictError(`${NO_VERDICT}, as this test lacks the first line of its file`);
    const reply = replyTo(output, context, config.reading, values);
    const pass = values.some(value => MATCHERS[kind](value, reply, grader)) === (kind === grader.type);
    const found = kind === 'tools' ? reply.calls : finalAnswer(reply.text).slice(-200);
    return { pass, score: Number(pass), reason: `${grader.type}: found ${JSON.stringify(found)}, against ${JSON.stringify(grader.value)}` };
  } catch (error) {
    return { pass: false, score: 0, reason: error instanceof NoVerdictError ? error.message : `${NO_VERDICT}: ${error.message}` };
  }
}

function conversationOf(prompt) {
  const messages = parseJson(prompt);
  if (!Array.isArray(messages) || !messages.every(message => isText(message?.role))) return 'user: ' + prompt;
  const textOf = content => [content ?? []].flat().map(part => isText(part) ? part : part.text ?? '[image]').join('\n');
  const callsOf = message => (message.tool_calls ?? []).map(callOf).filter(Boolean);
  return messages.map(message => `${message.role}: ${judgedReply({ text: textOf(message.content), calls: callsOf(message) })}`).join('\n\n');
}

function judgedReply({ text, calls }) {
  return [...calls.map(call => `(calls ${call.name} with ${JSON.stringify(call.arguments)})`), text].filter(Boolean).join('\n') || '(no text)';
}

// `passages` are the case's own, for a judge that needs some.
function facts(output, context, reading, passages) {
  const reply = replyTo(output, context, reading);
  const sections = [['conversation', conversationOf(context.prompt.label)]];
  if (passages) sections.push(['passages', (reply.passages ?? passages).join('\n\n')]);
  sections.push(['reply', judgedReply(reply)]);
  return [JUDGE_OPENING, ...sections.map(([name, text]) => `<${name}>\n${text}\n</${name}>`), PROMPTFOO_VERDICT].join('\n\n');
}

const caseline = {
  grade,
  facts,
  readReply,
  text: (output, context, reading) => replyTo(output, context, reading).text,
  labels: globalThis.caseline?.labels ?? {},
};
globalThis.caseline = caseline;
