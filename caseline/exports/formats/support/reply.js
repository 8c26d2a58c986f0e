// As caseline/model/checks/replies.py.
const CALL_KEYS = ['tool_calls', 'toolCalls', 'tools_called', 'function_call', 'functionCall'];
const isObject = value => !!value && typeof value === 'object' && !Array.isArray(value);
const isText = value => typeof value === 'string';
const firstOf = (value, keys) => keys.map(key => value[key]).find(item => item != null);
const newReply = (text = '') => ({ text, calls: [] });
function parse(text) { try { return JSON.parse(text); } catch {} }
function callOf(value) {
  const given = isObject(value.function) ? value.function : value;
  const name = isText(value.function) ? value.function : given.name;
  let args = firstOf(given, ['arguments', 'args', 'input', 'input_parameters', 'inputParameters', 'parameters']);
  if (args === undefined || args === '') args = {};
  else if (isText(args) && parse(args) !== undefined) args = parse(args);
  return isText(name) && { name, arguments: args };
}
function gatherMessage(message, reply) {
  const content = firstOf(message, ['content', 'parts', 'output', 'text']);
  const said = newReply(isText(content) ? content : ''), listed = newReply();
  for (const part of Array.isArray(content) ? content : []) {
    if (isObject(part) && Object.keys(part).length === 1 && isText(part.text)) said.text += part.text;
    else gather(part, said, false);
  }
  gather(firstOf(message, CALL_KEYS), listed, true);
  reply.text = said.text || reply.text;
  reply.calls.push(...(listed.calls.length ? listed : said).calls);
  return true;
}
function gather(value, reply, bare) {
  if (Array.isArray(value)) return value.every(item => gather(item, reply, bare));
  if (!isObject(value)) return false;
  const { type, role, choices } = value;
  if ((role === 'user' || type === 'human') && isText(value.content)) Object.assign(reply, newReply());
  if (['user', 'system', 'developer', 'tool'].includes(role) || ['human', 'system', 'tool'].includes(type)) return true;
  if (['assistant', 'model'].includes(role) || type === 'ai' || CALL_KEYS.some(key => key in value)) return gatherMessage(value, reply);
  if (value.object === 'response') return gather(value.output, reply, false);
  if (Array.isArray(choices) && isObject(choices[0])) return gather(choices[0].message, reply, false);
  if (['text', 'output_text'].includes(type) && isText(value.text)) { reply.text += value.text; return true; }
  const call = (bare || ['function', 'function_call', 'tool_use', 'tool_call'].includes(type)) && callOf(value);
  if (call) reply.calls.push(call);
  return !!call || ['thinking', 'redacted_thinking', 'reasoning', 'function_call_output'].includes(type);
}
function gatherJson(text, reply) {
  const found = newReply();
  if (!gather(parse(text), found, true) || !found.calls.length) return false;
  reply.text = found.text;
  reply.calls.push(...found.calls);
  return true;
}
function readReply(output, expectsCalls) {
  const reply = newReply();
  if (!isText(output)) {
    const isReply = (expectsCalls || JSON.stringify(output) !== '[]') && gather(output, reply, expectsCalls);
    return isReply ? reply : newReply(JSON.stringify(output));
  }
  if (!expectsCalls) return newReply(output);
  if (!gatherJson(output, reply)) reply.text = output.split('\n\n').filter(part => !gatherJson(part, reply)).join('\n\n');
  return reply;
}
