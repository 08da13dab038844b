// A command that calls an API with the token that it was given.
const response = await fetch(process.argv[2], { headers: { authorization: `Bearer ${process.env.TOKEN}` } });
console.log(await response.text());
process.exitCode = { 200: 0, 401: 41, 403: 43 }[response.status] ?? 1;
