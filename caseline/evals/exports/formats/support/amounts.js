// The twin of caseline/core/model/checks/amounts.py. A value is its numerator and its denominator, as big integers.
function withPlainNumbers(text, decimalComma) {
  text = replaced(GROUPED, (whole, currency = '') => {
    let digits = whole.slice(0, whole.length - currency.length);
    const isPointForm = POINT_FORM.test(digits);
    if (COMMA_FORM.test(digits) && (decimalComma || ONLY_COMMA_FORM.test(digits) || (currency && !isPointForm))) {
      digits = digits.replace(/[.' ]/g, '').replace(',', '.');
    } else if (isPointForm) {
      digits = digits.replace(/[,' ]/g, '');
    }
    return digits + currency;
  }, text);
  return replaced(LATEX_FRACTION, (whole, top, topDigit, bottom, bottomDigit, start) => {
    return (/\d/.test(text[start - 1] ?? '') ? ' ' : '') + (top ?? topDigit) + '/' + (bottom ?? bottomDigit);
  }, text);
}

function resultStatement(output, decimalComma) {
  const text = plainText(output), emphasised = findAll(BOLD_NUMBER, output), opening = OPENING_NUMBER.exec(text);
  let stated = conclusion(text);
  if (stated === null && !RETRACTION.test(text)) stated = emphasised.length === 1 ? emphasised[0][1] : opening?.[0] ?? null;
  let scope = replaced(POWER_OF_A_UNIT, '', withPlainNumbers(stated ?? text, decimalComma));
  if (!AMOUNT.test(scope)) scope = replaced(IN_WORDS, inDigits, scope);
  const sentences = scope.split(SENTENCE_END).filter(sentence => AMOUNT.test(sentence));
  if (!sentences.length) return ['', true];
  const isFirst = stated !== null && !sentences.slice(1).some(later => HEDGE.test(later) || later.startsWith('Or '));
  let sentence = sentences.at(isFirst ? 0 : -1);
  const withoutAsides = replaced(ASIDE, '', sentence);
  for (const shorter of [withoutAsides, withoutAsides.split(REASON)[0]]) {
    if (AMOUNT.test(shorter) && !ALTERNATIVES.test(replaced(AMOUNT, '#', sentence.split('=').pop()))) sentence = shorter;
  }
  const afterEquals = sentence.split('=').pop();
  return afterEquals !== sentence && AMOUNT.test(afterEquals) ? [afterEquals, true] : [sentence, isFirst];
}

function statedValues(statement, isFirst) {
  if (HEDGE.test(statement) || ALTERNATIVES.test(replaced(AMOUNT, '#', statement))) return [];
  const before = found => statement.slice(Math.max(0, found.index - 60), found.index);
  const after = found => statement.slice(endOf(found), endOf(found) + 40);
  const affirmed = findAll(AMOUNT, statement).filter(one => !DENIED_BEFORE.test(before(one)) && !DENIED_AFTER.test(after(one)));
  const results = affirmed.filter(found => !CIRCUMSTANCE.test(before(found)));
  const result = (results.length ? results : affirmed).at(isFirst ? 0 : -1);
  return result ? valuesOf(result) : [];
}

function exact(number) {
  const [digits, exponent = 0] = number.toLowerCase().split('e'), [whole, decimals = ''] = digits.split('.');
  const power = exponent - decimals.length;
  return [BigInt(whole + decimals) * 10n ** BigInt(Math.max(power, 0)), 10n ** BigInt(Math.max(-power, 0))];
}

const inDigits = (whole, tens, units) => String((NUMBER_WORDS.get(tens?.toLowerCase()) ?? 0) + NUMBER_WORDS.get(units.toLowerCase()));
const magnitude = ([top, bottom]) => [top < 0n ? -top : top, bottom];
const isAtMost = (first, second) => first[0] * second[1] <= second[0] * first[1];
const distance = (first, second) => magnitude([first[0] * second[1] - second[0] * first[1], first[1] * second[1]]);

function valuesOf([, minus, whole, numerator, denominator, digits, percent, scale]) {
  let [top, bottom] = digits ? exact(digits) : [BigInt(whole ?? 0) * BigInt(denominator) + BigInt(numerator), BigInt(denominator)];
  top *= (minus ? -1n : 1n) * 10n ** BigInt(SCALES.get(scale) ?? 0);
  return percent ? [[top, bottom], [top, bottom * 100n]] : [[top, bottom]];
}
