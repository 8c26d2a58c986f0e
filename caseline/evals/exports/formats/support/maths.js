// The twin of caseline/core/model/checks/maths.py.
const FUNCTIONS = new Map([['sqrt', Math.sqrt], ['sin', Math.sin], ['cos', Math.cos], ['tan', Math.tan], ['log', Math.log], ['ln', Math.log]]);
const sameExpression = (first, second) => sameMaths(bareMaths(first), bareMaths(second));

function bareMaths(text) {
  for (const [sign, usual] of MATH_SIGNS) text = text.split(sign).join(usual);
  text = replaced(MATH_UNIT, '', strip(replaced(MATH_NOISE, '', text), ' \n'));
  return replaced(SHORT_FRACTION, '\\frac{$1}{$2}', text);
}

function sameMaths(first, second) {
  [first, second] = [first, second].map(text => strip(replaced(NAMED_VALUE, '', strip(text, ' \n'))));
  if (first.replaceAll(' ', '').toLowerCase() === second.replaceAll(' ', '').toLowerCase()) return true;
  if (Math.max(first.length, second.length) > LONGEST_EXPRESSION) return false;
  const inOrder = (ours, theirs) => ours.every((part, place) => sameMaths(part, theirs[place]));
  for (const separator of SEPARATORS) {
    const ours = outerParts(first, separator), theirs = outerParts(second, separator);
    if (ours.length < 2 || ours.length !== theirs.length) continue;
    if (separator !== ',' && separator !== '\\cup') return inOrder(ours, theirs);
    return ours.every(one => theirs.some(other => sameMaths(one, other))) && theirs.every(other => ours.some(one => sameMaths(one, other)));
  }
  if (first[0] === '⟨' || second[0] === '⟨') return sameMaths(strip(first, '⟨⟩'), strip(second, '⟨⟩'));
  const ours = outerParts(first.slice(1, -1), ','), theirs = outerParts(second.slice(1, -1), ',');
  if (ours.length > 1 && '(['.includes(first[0])) {
    return ours.length === theirs.length && first[0] === second[0] && first.at(-1) === second.at(-1) && inOrder(ours, theirs);
  }
  return TRIAL_POINTS.every(point => {
    const one = valueAt(first, point), other = valueAt(second, point);
    return isFinite(one) && isFinite(other) && Math.abs(one - other) <= 1e-13 * Math.max(Math.abs(one), Math.abs(other));
  });
}

function outerParts(text, separator) {
  const parts = [];
  let depth = 0;
  for (const piece of text.split(separator)) {
    if (depth > 0) parts[parts.length - 1] += separator + piece;
    else parts.push(piece);
    for (const sign of piece) depth += '([{⟨'.includes(sign) - ')]}⟩'.includes(sign);
  }
  return parts;
}

function valueAt(expression, point) {
  const left = findAll(MATH_TOKEN, expression).map(found => found[0]);
  const takes = token => left[0] === token && !!left.shift();
  const finite = value => {
    if (!isFinite(value)) throw new RangeError('this has no value');
    return value;
  };
  function sum() {
    let value = product();
    while (left[0] === '+' || left[0] === '-') value += product();
    return value;
  }
  function product() {
    let value = signed();
    while (left.length && !['+', '-', ')', '}', ']'].includes(left[0])) {
      if (takes('/')) value = finite(value / signed());
      else if (takes('*')) value *= signed();
      else value *= /^[\d.]/.test(left[0]) ? finite(NaN) : power();
    }
    return value;
  }
  const signed = () => takes('-') ? -signed() : takes('+') ? signed() : power();
  function power() {
    const value = atom();
    return takes('^') ? finite(value ** signed()) : value;
  }
  function atom() {
    const token = left.shift() ?? '', name = token.replace(/^\\/, '');
    if (CLOSING.has(token)) {
      const value = sum();
      return takes(CLOSING.get(token)) ? value : finite(NaN);
    }
    if (token === '\\frac') return finite(atom() / atom());
    if (name === 'sqrt' && left[0] === '[') {
      const degree = atom();
      return finite(atom() ** (1 / degree));
    }
    if (FUNCTIONS.has(name)) return finite(FUNCTIONS.get(name)(atom()));
    if (name === 'pi') return Math.PI;
    if (/^[A-Za-z]$/.test(token)) return point + Math.sqrt(token.charCodeAt(0)) % 1;
    return finite(/\d$/.test(token) ? Number(token) : NaN);
  }
  try {
    const value = sum();
    return left.length ? NaN : value;
  } catch {
    return NaN;
  }
}
