// A person at Chromium. Each line of stdin is {link, key?, refuse?}, and is answered
// with the text of the page that the person ends on.
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';

const { chromium } = createRequire(new URL('../../peers/', import.meta.url))('playwright-core');
const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync',
    '--password-store=basic', '--use-mock-keychain', '--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
});

async function photograph(page) {
  if (!process.env.SCREENSHOTS) return;
  const name = `${process.env.SCREENSHOTS}/${(await page.innerText('h1')).replaceAll(' ', '-')}${await page.locator('#mistake').count() ? '-mistake' : ''}`;
  for (const [colorScheme, width] of [['dark', 360], ['light', 800]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 640 });
    await page.screenshot({ path: `${name}-${colorScheme}.png`, caret: 'initial' });
  }
}

async function visit(page, { link, key, refuse }) {
  const submit = (act) => Promise.all([page.waitForEvent('load'), act()]);
  await page.goto(link);
  if (key) {
    await photograph(page);
    await page.getByLabel('API key').fill(key);
    await submit(() => page.keyboard.press('Enter'));
  } else if (refuse) {
    await submit(() => page.getByText('Cancel').click());
  } else if (await page.locator('[name=login]').count()) {
    await page.fill('[name=login]', 'tester');
    await page.fill('[name=password]', 'any');
    await submit(() => page.getByRole('button', { name: 'Sign-in' }).click());
    await submit(() => page.getByRole('button', { name: 'Continue' }).click());
  }
  await photograph(page);
  const styled = await page.evaluate(() => getComputedStyle(document.body).margin === '0px');
  return styled ? page.innerText('main') : `The page has lost its style: ${await page.title()}`;
}

for await (const line of createInterface({ input: process.stdin })) {
  const page = await browser.newPage();
  console.log(JSON.stringify(await visit(page, JSON.parse(line)).catch((error) => `${error} at ${page.url()}`)));
  await page.close();
}
await browser.close();
