// The scripts here are joined into one line each, so every statement ends in a semicolon and comments stand alone.
// An assertion is this file, then the one that defines `matches` and `found` for its grader, then end.js.
const grader = JSON.parse(context.config.grader);
const text = typeof output === 'string' ? output : JSON.stringify(output);
