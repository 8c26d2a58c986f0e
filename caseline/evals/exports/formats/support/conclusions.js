// The twin of caseline/core/model/checks/conclusions.py.
function plainText(text) {
  text = replaced(LINE_BREAK, '\n', replaced(INVISIBLE, '', text.normalize('NFC')));
  for (const [sign, usual] of SAME_SIGNS) text = text.split(sign).join(usual);
  text = replaced(LATEX_SPACING, '', replaced(LATEX_TEXT, '$1', replaced(FENCE_LINE, '\n', text)));
  text = replaced(EMPHASIS, '$2', replaced(EMPHASIS, '$2', replaced(SPACE, ' ', text)));
  return text.split('\n').map(line => strip(line)).filter(Boolean).join('\n');
}

function conclusion(text) {
  for (const marker of findAll(MARKER, text).reverse()) {
    const [, isBox, isInASentence] = marker;
    if (isBox) return lastBoxes(text);
    if (isInASentence && DOUBTING_CLAUSE.test(text.slice(Math.max(0, marker.index - 200), marker.index))) continue;
    const [line, ...more] = text.slice(endOf(marker)).replace(/^[ \n]+/, '').split(ANSWER_END);
    if (marker.index === 0 && more.length && line.split(' ').length > MOST_WORDS_OF_AN_OPENING) return null;
    return strip(line);
  }
  return null;
}

function finalAnswer(text) {
  const plain = plainText(text);
  return conclusion(plain) ?? plain;
}

function lastBoxes(text) {
  let listed = '', previousEnd = -1;
  for (const box of findAll(BOX, text)) {
    if (box.index < previousEnd) continue;
    const end = closingBrace(text, endOf(box)), content = strip(text.slice(endOf(box), end), ' \n');
    const between = listed && BETWEEN_BOXES.exec(text.slice(previousEnd + 1, box.index));
    listed = between && content !== listed ? listed + (between[1] === 'or' ? ' or ' : ', ') + content : content;
    previousEnd = end;
  }
  return listed;
}

function closingBrace(text, start) {
  let depth = 1;
  for (let position = start; position < text.length; position++) {
    depth += (text[position] === '{') - (text[position] === '}');
    if (!depth) return position;
  }
  return text.length;
}
