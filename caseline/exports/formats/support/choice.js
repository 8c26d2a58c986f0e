// As caseline/model/checks/options.py.
const MARKERS = [/(?:^|\n)[ \t#]*answer *:/i, /\banswer *:/i, /\b(?:answer|option|choice) is\b:?/i];
const LABEL = /^(?:[Oo]ption )?[(\[]?([A-Za-z]|\d+)(?:[)\]]?[.!,]?$|(?:[)\]]\.?|[.:]| -|,? because|,? since)[ \t\r\n])/;
const ANOTHER = /[ \n(][A-Z]\)|\n[A-Z][.:] |^(?:or|and) \(?[A-Z](?![A-Za-z])/;
const trim = text => text.replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, '');
const plain = text => trim(text.replace(/\\boxed\{|\\text\{|[*_`${}]/g, ''));
const spelling = text => plain(text).replace(/\.$/, '').toLowerCase();
const labels = grader.choices.map((_, n) => n < 26 ? String.fromCharCode(65 + n) : String(n - 25));
const labelsOf = fits => labels.filter((_, n) => fits(grader.choices[n]));
function named() {
  const pieces = MARKERS.map(marker => plain(text).split(marker)).find(pieces => pieces.length > 1);
  const line = pieces ? trim(trim(pieces.pop()).split('\n')[0]) : plain(text);
  if (/^\w+$/.test(line) && labels.includes(line.toUpperCase())) return line.toUpperCase();
  const verbatim = labelsOf(option => option === text);
  const spelled = verbatim.length ? verbatim : labelsOf(option => spelling(option) === spelling(line));
  if ((verbatim.length || spelling(line)) && spelled.length === 1) return spelled[0];
  const [start, label] = LABEL.exec(line) ?? [];
  if (label && labels.includes(label.toUpperCase()) && !ANOTHER.test(line.slice(start.length))) return label.toUpperCase();
}
const found = named();
const matches = value => value === found;
