// The server sends instants. They are worded here, in the reader's time zone.

const relative = new Intl.RelativeTimeFormat('en', { style: 'short' });
const today = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });
const otherDay = new Intl.DateTimeFormat('en', {
  month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23',
});
const whole = new Intl.DateTimeFormat(undefined, { dateStyle: 'full', timeStyle: 'long' });

/** @param {Date} instant */
function ago(instant) {
  const minutes = Math.trunc((instant.getTime() - Date.now()) / 60_000);
  if (minutes === 0) return 'just now';
  if (Math.abs(minutes) < 120) return relative.format(minutes, 'minute').replace('.', '');
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.trunc(minutes / 60), 'hour').replace('.', '');
  return relative.format(Math.round(minutes / 1440), 'day');
}

/** @param {Date} instant */
function clock(instant) {
  return (instant.toDateString() === new Date().toDateString() ? today : otherDay).format(instant);
}

/** @param {ParentNode} root */
export function wordTimes(root) {
  for (const time of root.querySelectorAll('time')) {
    const instant = new Date(time.dateTime);
    const words = time.dataset.format === 'ago' ? ago(instant) : clock(instant);
    if (time.textContent === words) continue;
    time.textContent = words;
    time.title = whole.format(instant);
  }
}
