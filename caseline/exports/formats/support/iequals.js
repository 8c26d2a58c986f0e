const found = text;
const matches = value => value.toLowerCase() === text.toLowerCase();
