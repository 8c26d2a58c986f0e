// The twin of caseline/core/model/checks/options.py.
const isAlphanumeric = text => /^[\p{L}\p{N}]+$/u.test(text);

function namedOptions(reply, options, several) {
  const labels = options.map((option, place) => place < 26 ? String.fromCharCode(65 + place) : String(place - 25));
  let text = finalAnswer(reply);
  if (several && RUN_OF_LABELS.test(text) && [...text.replace('.', '')].every(letter => labels.includes(letter))) text = [...text].join(' ');
  const found = tokens(text);
  const listed = found.filter(token => isAlphanumeric(token) && !/^(?:options?|and)$/i.test(token)).map(token => token.toUpperCase());
  if (ONLY_LABELS.test(text) && listed.every(label => labels.includes(label))) return labels.filter(label => listed.includes(label));
  const isOnce = (item, items) => items.filter(other => other === item).length === 1;
  if (isOnce(reply, options)) return [labels[options.indexOf(reply)]];
  const spelled = options.map(option => spelling(plainText(option)));
  const spellings = new Map(spelled.map((one, number) => [one, number]).filter(([one]) => one && isOnce(one, spelled)));
  if (spellings.has(spelling(text))) return [labels[spellings.get(spelling(text))]];
  const places = [...found.keys()].filter(place => isLabel(found, place, labels));
  const known = new Map(places.map(place => [place, labels.indexOf(found[place].toUpperCase())]));
  const numbers = given(marked(found, spellings, known), several);
  return labels.filter((label, number) => numbers.includes(number));
}

function isLabel(found, place, labels) {
  const token = found[place], following = found[place + 1] ?? '';
  if (!/^\w+$/.test(token) || !labels.includes(token.toUpperCase())) return false;
  if (!/[A-Z]/.test(token)) return following === ')' || (place === 0 && ['.', ':'].includes(following));
  const isNamed = /^(?:option|choice)$/i.test(found[place - 1] ?? '');
  return isNamed || !'AI'.includes(token) || !/^\p{L}+$/u.test(following) || AFTER_A_LABEL.includes(following);
}
