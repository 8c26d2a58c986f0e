// The twin of caseline/core/model/checks/answers.py.
const plainAnswer = (text, rules) => withPlainNumbers(finalAnswer(text), rules.decimal_comma);

function givesAnswer(expected, output, rules) {
  const wanted = plainAnswer(expected, rules), spelled = spelling(wanted), letter = ONE_LETTER.exec(wanted);
  if (LATEX.test(expected) || (BARE_AMOUNT.test(wanted) && !CODE_NUMBER.test(wanted))) return givesAmount(expected, output, rules);
  if (letter) return sameSet(namedOptions(output, Array(26).fill(''), false), [letter[1]]);
  const stated = plainAnswer(output, rules), whole = withPlainNumbers(plainText(output), rules.decimal_comma);
  if ([spelling(stated), spelling(whole)].includes(spelled)) return !!spelled || wanted === stated;
  if (stated.includes('\n') && !/[\p{L}\p{N}]/u.test(wanted)) return false;
  if (givesQuantity(spelled, stated, rules)) return true;
  const [text, numbers] = withMentions(stated, [wanted], rules);
  const isShort = occurrences(text, ' ') <= MOST_TOKENS_OF_A_DENIAL && !HEDGE.test(text);
  const hasThirdLabel = (rules.labels ?? []).some(label => !TRUTHS.has(spelling(label)));
  if (TRUTHS.has(spelled) && isShort && sameJson(stances(text), [[1, false]]) && !hasThirdLabel) return true;
  return sameSet(given(text, false), numbers);
}

function givesQuantity(spelled, stated, rules) {
  const quantity = QUANTITY.exec(spelled);
  if (!quantity) return false;
  const number = quantity[1], singular = quantity[2].replace(/s$/, '');
  if (number === spelling(stated)) return true;
  if (rules.labels?.length || spelled.replace(OF_WHAT, '') !== `${number} ${quantity[2]}`) return false;
  if (CURRENCIES.has(singular)) {
    stated = stated.replace(new RegExp(`[${CURRENCIES.get(singular)}]([0-9]+(?:\\.[0-9]+)?)`, 'g'), `$1 ${singular}`);
  }
  if (OF_WHAT.test(spelled) && spelling(stated).includes(`${quantity[2]} of `)) return false;
  const [text, numbers] = withMentions(stated, [`${number} ${singular}`, `${number} ${singular}s`], rules);
  return numbers.some(one => sameSet(given(text, false), [one]));
}

function givesAllAnswers(expected, output, rules) {
  const [text, numbers] = withMentions(plainAnswer(output, rules), expected.map(answer => plainAnswer(answer, rules)), rules);
  return sameSet(given(text.replaceAll('\n', ','), true), numbers);
}

function givesAmount(expected, output, rules) {
  const isFormula = !BARE_AMOUNT.test(plainAnswer(expected, rules)) && (rules.type === 'math' || LATEX.test(expected));
  if (isFormula) return sameExpression(finalAnswer(expected), statedFormula(output));
  const wanted = statedValues(...resultStatement(expected, rules.decimal_comma));
  const [statement, isFirst] = resultStatement(output, rules.decimal_comma);
  if (!wanted.length) return false;
  if (IRRATIONAL.test(statement)) return sameExpression(`(${wanted[0][0]})/(${wanted[0][1]})`, statedFormula(output));
  let tolerance = exact(String(rules.tolerance ?? 0));
  const noise = magnitude([wanted[0][0], wanted[0][1] * 10n ** 12n]);
  if (ROUNDING_NOISE.test(finalAnswer(expected)) && isAtMost(tolerance, noise)) tolerance = noise;
  const found = statedValues(statement, isFirst), readings = wanted.length === found.length ? 1 : 2;
  return wanted.slice(0, readings).some(one => found.slice(0, readings).some(other => isAtMost(distance(one, other), tolerance)));
}

function statedJson(output) {
  const afterMarker = output.split('ANSWER:').pop(), blocks = afterMarker.split('```').filter((block, place) => place % 2);
  for (const text of [output, afterMarker, ...blocks.slice(-1).map(block => block.replace(/^json/, ''))]) {
    if (parseJson(text) !== undefined) return parseJson(text);
  }
  const structures = jsonValuesIn(afterMarker);
  return structures.length === 1 ? structures[0].value : undefined;
}

function statedFormula(output) {
  const text = plainText(output), stated = conclusion(text);
  const sentence = stated === null ? text.split(LAST_SENTENCE).pop() : stated.split(LAST_SENTENCE)[0];
  if (HEDGE.test(sentence) || DOUBTED_FORMULA.test(sentence)) return sentence;
  const spans = findAll(FORMULA_SPAN, sentence);
  if (stated !== null && spans.length !== 1) return sentence;
  const formula = spans.length ? spans.at(-1)[1] : sentence;
  return stated === null ? formula.split(BEFORE_A_FORMULA).pop() : formula;
}

function withMentions(text, wanted, rules) {
  const answers = wanted.map(spelling), others = (rules.labels ?? []).map(label => spelling(plainText(label)));
  if (TRUTHS.has(answers[0])) others.unshift(TRUTHS.get(answers[0]) === 'yes' ? 'no' : 'yes');
  const meaningOf = answer => TRUTHS.get(answer) ?? answer;
  const meanings = [...new Set([...answers, ...others].map(meaningOf))], found = tokens(text);
  const known = new Map(found.map((token, place) => [place, meanings.indexOf(truthAt(found, place))]).filter(pair => pair[1] >= 0));
  const spellings = new Map(meanings.map((meaning, number) => [meaning, number]).filter(([one]) => one && !TRUTHS.has(one)));
  return [marked(found, spellings, known), answers.map(answer => meanings.indexOf(meaningOf(answer)))];
}

function truthAt(found, place) {
  const word = folded(found[place]), following = (found[place + 1] ?? '').toLowerCase();
  return word === 'no' && isAlphanumeric(following.slice(0, 1)) && !AFTER_NO.includes(following) ? undefined : TRUTHS.get(word);
}
