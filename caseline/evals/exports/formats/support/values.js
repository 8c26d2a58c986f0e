// The twin of caseline/core/model/checks/values.py, and what the other twins need of Python's strings.
// The twins are joined into one script, after the constants of caseline/core/model/checks. Comments stand on their own lines.
const globalPatterns = new Map();
function everywhere(pattern) {
  if (!globalPatterns.has(pattern)) globalPatterns.set(pattern, new RegExp(pattern.source, pattern.flags + 'g'));
  return globalPatterns.get(pattern);
}
const findAll = (pattern, text) => [...text.matchAll(everywhere(pattern))];
const replaced = (pattern, by, text) => text.replace(everywhere(pattern), by);
const endOf = match => match.index + match[0].length;
function strip(text, characters = ' ') {
  let start = 0, end = text.length;
  while (start < end && characters.includes(text[start])) start++;
  while (end > start && characters.includes(text[end - 1])) end--;
  return text.slice(start, end);
}
const occurrences = (text, part) => text.split(part).length - 1;
const isObject = value => !!value && typeof value === 'object' && !Array.isArray(value);
const isText = value => typeof value === 'string';
const isFilled = value => !!value && (typeof value !== 'object' || Object.keys(value).length > 0);
const printed = value => isText(value) ? value : JSON.stringify(value);
const sameSet = (first, second) => first.every(one => second.includes(one)) && second.every(one => first.includes(one));

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function jsonValuesIn(text) {
  const found = [];
  let start = text.search(JSON_START);
  for (let tries = 0; tries < MOST_JSON_TRIES && start >= 0; tries++) {
    const end = endOfJson(text, start), value = parseJson(text.slice(start, end));
    if (value !== undefined) found.push({ start, end, value });
    const from = Math.max(end, start + 1), next = text.slice(from).search(JSON_START);
    start = next < 0 ? -1 : from + next;
  }
  return found;
}

function endOfJson(text, start) {
  let depth = 0;
  for (const piece of text.slice(start).matchAll(everywhere(JSON_PIECE))) {
    depth += ['[', '{'].includes(piece[0]) - [']', '}'].includes(piece[0]);
    if (!depth) return start + endOf(piece);
  }
  return start;
}

function sameJson(first, second) {
  if (!first || !second || typeof first !== 'object' || typeof second !== 'object') return first === second;
  const keys = Object.keys(first);
  if (Array.isArray(first) !== Array.isArray(second) || keys.length !== Object.keys(second).length) return false;
  return keys.every(key => Object.hasOwn(second, key) && sameJson(first[key], second[key]));
}
