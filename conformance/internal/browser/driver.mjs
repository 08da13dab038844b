// Drives Chromium for browser.go. Each line of stdin is {tab, person, script, args}. The script is the body of
// an async function, and the reply is {value} or {error}. A person's tabs share a profile.
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';

const [peers, executablePath] = process.argv.slice(1);
const { chromium } = createRequire(`${peers}/`)('playwright-core');
const browser = await chromium.launch({
  executablePath,
  args: [
    '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking',
    '--disable-component-update', '--disable-sync', '--password-store=basic', '--use-mock-keychain',
    '--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ],
});
const AsyncFunction = (async () => {}).constructor;
const profiles = new Map();
const pages = new Map();
// A fault of the page's script, or something that its content policy refused, fails the next step.
const faults = [];

async function pageOf({ tab, person }) {
  if (!profiles.has(person)) profiles.set(person, await browser.newContext());
  if (!pages.has(tab)) {
    const page = await profiles.get(person).newPage();
    page.setDefaultTimeout(30_000);
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    pages.set(tab, page);
  }
  return pages.get(tab);
}

for await (const line of createInterface({ input: process.stdin })) {
  const step = JSON.parse(line);
  const page = await pageOf(step);
  const within = (text) => (text ? page.getByRole('article').filter({ hasText: text }) : page);
  try {
    const value = await new AsyncFunction('page', 'within', 'args', step.script)(page, within, step.args);
    if (faults.length > 0) throw new Error(faults.join('\n'));
    console.log(JSON.stringify({ value: String(value) }));
  } catch (error) {
    const text = await page.innerText('body').catch(String);
    console.log(JSON.stringify({ error: `${error}\nThe page says:\n${text.slice(0, 3000)}` }));
  }
}
await browser.close();
