// The twin of caseline/core/model/checks/mentions.py.
const tokens = text => findAll(TOKEN, replaced(JOINER, ' ', text.replaceAll('§', '¶'))).map(found => found[0]);

function folded(token) {
  const word = token.toUpperCase().toLowerCase();
  return NUMBER_WORDS.has(word) ? String(NUMBER_WORDS.get(word)) : replaced(NEEDLESS_ZEROS, '', word);
}

function spelling(text) {
  const kept = tokens(text).filter(token => token !== ',' && token !== '\n').map(folded);
  while (kept.length > 1 && ['.', '!'].includes(kept.at(-1))) kept.pop();
  if (kept.length > 1 && ARTICLES.includes(kept[0]) && !LINKS.includes(kept[1]) && kept[1].length > 1) kept.shift();
  return kept.join(' ');
}

function marked(found, spellings, known) {
  const words = found.map(folded), pieces = [];
  const longestFirst = [...spellings.keys()].sort((one, other) => other.length - one.length).map(text => text.split(' '));
  for (let start = 0; start < words.length;) {
    let piece = known.has(start) ? '§' + known.get(start) : words[start], end = start + 1;
    for (const wanted of longestFirst) {
      const wantedEnd = wanted[0] === words[start] && endOfSpelling(wanted, words, start);
      if (wantedEnd && !(known.has(start) && wanted.length === 1)) {
        piece = '§' + spellings.get(wanted.join(' '));
        end = wantedEnd;
        break;
      }
    }
    pieces.push(piece);
    start = end;
  }
  return pieces.join(' ') + ' ';
}

function endOfSpelling(wanted, words, start) {
  let end = start;
  for (const word of wanted) {
    if (words[end] === ',') end++;
    if (words[end] !== word) return null;
    end++;
  }
  const neighbours = [words[start - 1], words[end]].filter(word => word !== undefined);
  if (wanted.every(word => BRACKETS.includes(word))) return neighbours.some(word => BRACKETS.includes(word)) ? null : end;
  if (wanted.length >= LEAST_WORDS_OF_A_SEQUENCE && neighbours.some(word => WORD.test(word) && !LINKS.includes(word))) return null;
  return SUFFIXES.includes(words[end]) ? null : end;
}

function given(text, several) {
  if (!several && BARE_LIST.test(text) && !text.split(' ').some(word => LINKS.includes(word))) return [];
  const opening = !several && OPENING.exec(text);
  if (opening && stands(Number(opening[1]), text.slice(endOf(opening) - 2))) return [Number(opening[1])];
  const answers = new Set();
  for (const sentence of decidingSentences(text)) {
    let claim = sentence.split(REASONS)[0] + ' ';
    claim = replaced(SET_ASIDE, '', claim.includes('§') ? claim : sentence);
    if (claim.includes('§') && (HEDGE.test(claim) || DOUBT.test(claim))) return [];
    if (SECOND_THOUGHT.test(claim)) answers.clear();
    const isAlone = several || !ONE_OF_TWO.test(claim.replace(/ *$/, ' '));
    for (const [number, isAffirmed] of stances(claim)) {
      if (isAffirmed && isAlone) answers.add(number);
      else answers.delete(number);
    }
  }
  return [...answers];
}

function stances(text) {
  return findAll(MENTION, text).map(mention => {
    const before = text.slice(Math.max(0, mention.index - 120), mention.index), after = text.slice(endOf(mention), endOf(mention) + 60);
    return [Number(mention[1]), !(DENIAL_BEFORE.test(before) || DENIAL_AFTER.test(after))];
  });
}

function stands(number, rest) {
  if (RETRACTION.test(rest) || rest.split(SENTENCES).some(sentence => CONCLUDING.test(sentence))) return false;
  return rest.split(CLAUSES).every(clause => {
    const words = strip(clause, ' )]—–-'), isRemark = words.split(' ').length <= MOST_TOKENS_OF_A_REMARK;
    const hasRival = stances(clause).some(([other, isAffirmed]) => isAffirmed && other !== number);
    const isNextItem = hasRival && OPENING.test(words + ' ');
    return !(words.startsWith('or ') || isNextItem || (isRemark && (hasRival || HEDGE.test(words))));
  });
}

function decidingSentences(text) {
  const sentences = text.split(SENTENCES).filter(sentence => strip(sentence, ' .\n'));
  for (let place = Math.max(0, sentences.length - 2); place < sentences.length; place++) {
    const endsReasoning = place === sentences.length - 1 && place > 1;
    if (CONCLUDING.test(sentences[place]) && (sentences[place].includes('§') || endsReasoning)) return sentences.slice(place);
  }
  return sentences.length <= 4 ? sentences : [...sentences.slice(0, 2), ...sentences.slice(-2)];
}
