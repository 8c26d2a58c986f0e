let found;
try { found = JSON.parse(text); } catch {}
const matches = value => same(value, found);
