// As `last_number` and `are_close` in caseline/model/checks/values.py. A number is its digits and a power of ten.
const NUMBER = /(?:(?<![A-Za-z0-9)])([-−])[$€£]?)?((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![A-Za-z0-9.])\.\d+)(?:[eE]([-+]?\d{1,3})(?!\d))?/g;
const last = text => [...text.matchAll(NUMBER)].pop();
function exact([, minus, digits, exponent = 0]) {
  const [whole, fraction = ''] = digits.replaceAll(',', '').split('.');
  return [BigInt((minus ? '-' : '') + whole + fraction), exponent - fraction.length];
}
const found = last(text)?.[0];
function matches(value) {
  const numbers = [value, text, String(grader.tolerance ?? 0)].map(last);
  if (numbers.includes(undefined)) return false;
  const parts = numbers.map(exact);
  const least = Math.min(...parts.map(part => part[1]));
  const [a, b, tolerance] = parts.map(([digits, power]) => digits * 10n ** BigInt(power - least));
  return a - b <= tolerance && b - a <= tolerance;
}
