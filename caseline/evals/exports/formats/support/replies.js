// The twin of caseline/core/model/checks/replies.py.
const firstOf = (value, keys) => keys.map(key => value[key]).find(item => item != null);
const newReply = (text = '') => ({ text, calls: [], passages: null });
const isScalar = value => ['string', 'number', 'boolean'].includes(typeof value);

class NoVerdictError extends Error {}

function notUnderstood(cause) {
  return new NoVerdictError(`${NO_VERDICT} on this reply, as ${cause}. Return text, a model's response or {"output": TEXT}`);
}

function readReply(output, expectsCalls) {
  if (isScalar(output) && !isText(output)) return newReply(printed(output));
  const reply = newReply(isText(output) ? output : '');
  if (!isText(output) && !((expectsCalls || isFilled(output)) && gather(output, reply, expectsCalls))) {
    throw notUnderstood(isObject(output) ? 'it is an object with the keys ' + printed(Object.keys(output).slice(0, 8)) : 'its shape is not known');
  }
  reply.text = withoutThinking(reply.text);
  takeCallsFromText(reply, expectsCalls);
  return reply;
}

function withoutThinking(text) {
  const answer = text.replace(THOUGHTS, '');
  if (!answer.startsWith(SHOWN_THINKING)) return answer;
  const paragraphs = answer.split('\n\n');
  if (paragraphs.length > 2 && !ANSWER_LINE.test(paragraphs.at(-1))) throw notUnderstood('nothing shows where its `Thinking:` ends');
  return paragraphs.at(-1);
}

function passagesIn(value) {
  const listed = isObject(value) ? firstOf(value, PASSAGE_KEYS) : null, items = isText(listed) ? [listed] : listed;
  if (!Array.isArray(items)) return null;
  const texts = items.map(item => isObject(item) ? firstOf(item, PASSAGE_TEXT_KEYS) : item);
  return texts.every(isText) ? texts : null;
}

function takeCallsFromText(reply, expectsCalls) {
  const isTagged = CALL_TAG.test(reply.text), text = replaced(CALL_TAG, '\n', reply.text), calls = [];
  let spoken = '', position = 0;
  for (const { start, end, value } of jsonValuesIn(text)) {
    const found = newReply();
    const isAlone = !strip(text.slice(position, start).split('\n').pop()) || !strip(text.slice(end).split('\n')[0]);
    const hasArguments = isObject(value) && firstOf(value, ARGUMENT_KEYS) !== undefined;
    if (gather(value, found, (expectsCalls || isTagged) && (isAlone || hasArguments)) && (found.calls.length || found.passages)) {
      spoken += text.slice(position, start) + found.text;
      position = end;
      calls.push(...found.calls);
      reply.passages = found.passages ?? reply.passages;
    }
  }
  if (expectsCalls && !calls.length && (isTagged || OTHER_CALL_SYNTAX.test(text))) throw notUnderstood('it holds a tool call that is not in JSON');
  if (!position) return;
  reply.text = strip(spoken + text.slice(position), ' \n');
  if (!reply.calls.length) reply.calls = calls;
}

function gather(value, reply, bare) {
  if (Array.isArray(value)) return value.every(item => gather(item, reply, bare));
  if (!isObject(value)) return false;
  const keys = Object.keys(value).filter(key => value[key] != null), { type, role } = value;
  if (['user', 'system', 'developer', 'tool'].includes(role) || ['human', 'system', 'tool'].includes(type)) {
    if ((role === 'user' || type === 'human') && isSpoken(value)) Object.assign(reply, { text: '', calls: [] });
    return true;
  }
  if (CALL_TYPES.includes(type) || (bare && isBareCall(value))) {
    const call = callOf(value);
    return !!call && !!reply.calls.push(call);
  }
  const isSilent = isText(type) && SILENT_TYPE.test(type);
  if (isFilled(value.error) || value.status === 'failed') return isSilent;
  if (isSilent || SILENT_KEYS.some(key => isFilled(value[key]))) {
    return !CALL_KEYS.some(key => isFilled(value[key])) || gatherMessage({ ...value, text: '' }, reply, bare);
  }
  if (TEXT_TYPES.includes(type) || keys.every(key => ['text', 'thought', ...SIGNATURE_KEYS].includes(key))) {
    const text = value.text ?? value.refusal ?? (SIGNATURE_KEYS.some(key => keys.includes(key)) ? '' : null);
    reply.text += isText(text) ? text : '';
    return isText(text);
  }
  const alternatives = firstOf(value, ['choices', 'candidates']);
  return Array.isArray(alternatives) ? gather(alternatives[0], reply, false) : gatherMessage(value, reply, bare);
}

function gatherMessage(message, reply, expectsCalls) {
  const content = firstOf(message, CONTENT_KEYS), listedCalls = firstOf(message, CALL_KEYS);
  const isMessage = ['assistant', 'model'].includes(message.role) || message.type === 'ai';
  const said = newReply(), listed = newReply();
  if (isScalar(content)) said.text = printed(content);
  else if (content === undefined) {
    if (listedCalls === undefined && !isMessage) return false;
  } else if (!gather(Array.isArray(content) ? content.map(part => isText(part) ? { text: part } : part) : content, said, false)) return false;
  if (!gather(isFilled(listedCalls) ? listedCalls : [], listed, true)) return false;
  if (expectsCalls && !(isMessage || listedCalls !== undefined || said.calls.length) && hasSteps(message)) return false;
  reply.text = said.text || reply.text;
  reply.calls.push(...(listed.calls.length ? listed : said).calls);
  reply.passages = passagesIn(message) ?? said.passages ?? reply.passages;
  return true;
}

function hasSteps(wrapper) {
  const others = Object.entries(wrapper).filter(([key]) => ![...CONTENT_KEYS, ...PASSAGE_KEYS, 'tools'].includes(key));
  return others.some(([, items]) => Array.isArray(items) && items.some(item => !!item && typeof item === 'object'));
}

const isSpoken = message => [firstOf(message, CONTENT_KEYS)].flat().some(part => isText(part) || (isObject(part) && part.text));

function isBareCall(value) {
  const isMessage = value.role != null || value.type === 'ai' || firstOf(value, CALL_KEYS) !== undefined;
  return firstOf(value, [...NAME_KEYS, 'function']) !== undefined && !isMessage;
}

function callOf(value) {
  const call = isObject(value.function) ? value.function : value;
  const name = isText(value.function) ? value.function : firstOf(call, NAME_KEYS);
  let given = firstOf(call, ARGUMENT_KEYS);
  if (given === undefined || given === '') given = {};
  else if (isText(given) && parseJson(given) !== undefined) given = parseJson(given);
  return isText(name) && { name, arguments: given };
}
