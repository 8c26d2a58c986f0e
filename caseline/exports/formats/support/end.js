const pass = grader.values.some(matches) !== grader.type.startsWith('not-');
const reason = `${grader.type}: found ${JSON.stringify(found ?? null)}, against ${JSON.stringify(grader.values)}`;
return { pass, score: Number(pass), reason };
