// An authorization server, and a service that takes its tokens as a plain API and
// as an MCP server. It prints their addresses, and ends with its stdin.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { setTimeout } from 'node:timers/promises';

const require = createRequire(new URL('../../peers/', import.meta.url));
const { Provider, errors } = await import(require.resolve('oidc-provider'));

async function listen() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return [server, `http://127.0.0.1:${server.address().port}`];
}
const [[authority, issuer], [service, api]] = await Promise.all([listen(), listen()]);
const resource = `${api}/mcp`;

const facts = { refreshes: 0, registrations: 0, held: 0, secrets: [] };
let latest; // access token
let brief = false; // the next access token lasts a second
let down = false;
const gate = {}; // holds requests for tokens

const client = {
  client_name: 'toolsidecar', application_type: 'native', token_endpoint_auth_method: 'none',
  redirect_uris: ['http://127.0.0.1/callback'], grant_types: ['authorization_code', 'refresh_token'],
};

const provider = new Provider(issuer, {
  clients: [{ client_id: 'sidecar', ...client }],
  fetch: async (url) => Response.json({ client_id: `${url}`, ...client }), // a client's metadata document, with no network
  clientDefaults: { id_token_signed_response_alg: 'ES256' },
  jwks: { keys: [generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ format: 'jwk' })] },
  cookies: { keys: [randomUUID()] },
  clockTolerance: 0,
  pkce: { required: () => true },
  rotateRefreshToken: true, // a second use of one revokes the whole grant
  ttl: { AccessToken: () => (brief ? 1 : 3600), RefreshToken: 3600, Grant: 3600, Session: 3600, Interaction: 3600 },
  features: {
    clientIdMetadataDocument: { enabled: true, ack: 'draft-03' },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo(_, asked) {
        if (asked !== resource) throw new errors.InvalidTarget();
        return { scope: 'read write', accessTokenFormat: 'opaque' };
      },
    },
  },
});
provider.on('registration_create.success', () => facts.registrations++);
provider.use(async (ctx, next) => {
  if (ctx.path === '/token' && gate.passed) {
    facts.held++;
    await gate.passed;
  }
  if (down) ctx.throw(503);
  await next();
  if (ctx.oidc?.params?.grant_type === 'refresh_token') facts.refreshes++;
  if (ctx.body?.access_token) {
    [latest, brief] = [ctx.body.access_token, false];
    facts.secrets.push(latest, ...[ctx.body.refresh_token ?? []].flat());
  }
  if (typeof ctx.body === 'string') ctx.body = ctx.body.replace(/@import .*/, ''); // a font from the web
});
authority.on('request', provider.callback());

const controls = {
  '/facts': () => {},
  '/brief': () => { brief = true; },
  '/expired': () => setTimeout(1000), // a brief token's whole life
  '/down': () => { down = true; },
  '/hold': () => { gate.passed = new Promise((open) => { gate.open = open; }); },
  '/release': () => gate.open(),
  '/drop': async () => (await provider.AccessToken.find(latest)).destroy(),
  '/revoke': async () => {
    const token = await provider.AccessToken.find(latest);
    await Promise.all([token.destroy(), (await provider.Grant.find(token.grantId)).destroy()]);
  },
};

async function serveMCP(request, response, body, text) {
  const { McpServer } = require('@modelcontextprotocol/sdk/server/mcp.js');
  const { StreamableHTTPServerTransport } = require('@modelcontextprotocol/sdk/server/streamableHttp.js');
  const server = new McpServer({ name: 'notes', version: '1' });
  for (const name of ['read', 'write']) server.registerTool(name, { description: `${name} a note` }, () => ({ content: [{ type: 'text', text }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  response.on('close', () => server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response, body);
}

service.on('request', async (request, response) => {
  const json = (value) => response.setHeader('content-type', 'application/json').end(JSON.stringify(value));
  const refuse = (status, challenge) => response.writeHead(status, { 'www-authenticate': `Bearer ${challenge}` }).end();
  const metadata = '/.well-known/oauth-protected-resource/mcp';
  if (controls[request.url]) {
    await controls[request.url]();
    return json(facts);
  }
  if (request.url === metadata) return json({ resource, authorization_servers: [issuer], scopes_supported: ['read'] });

  const bearer = request.headers.authorization?.replace(/^Bearer /, '');
  const token = bearer && await provider.AccessToken.find(bearer);
  if (token?.aud !== resource) return refuse(401, `error="invalid_token", resource_metadata="${api}${metadata}"`);
  const body = request.method === 'POST' ? JSON.parse(Buffer.concat(await request.toArray())) : undefined;
  const needed = request.url === '/write' || body?.params?.name === 'write' ? 'write' : 'read';
  if (!token.scopes.has(needed)) return refuse(403, `error="insufficient_scope", scope="${needed}"`);
  const text = `notes of ${token.accountId}, for ${bearer}`;
  if (request.url !== '/mcp') return response.end(text);
  return body ? serveMCP(request, response, body, text) : response.writeHead(405).end();
});

console.log(JSON.stringify({ issuer, api }));
process.stdin.on('end', () => process.exit()).resume();
