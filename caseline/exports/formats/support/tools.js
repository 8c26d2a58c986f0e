// As `_tools` in caseline/model/checks/verdicts.py. Promptfoo's providers for agents list their calls in the metadata.
const made = readReply(output, true).calls;
const found = made.length ? made : readReply(context.metadata?.toolCalls ?? [], true).calls;
function matches(value) {
  const left = [...found];
  for (const wanted of value.toSorted((a, b) => ('arguments' in b) - ('arguments' in a))) {
    const at = left.findIndex(call => call.name === wanted.name && (!('arguments' in wanted) || same(wanted.arguments, call.arguments)));
    if (at < 0) return false;
    left.splice(at, 1);
  }
  return left.length === 0;
}
