//go:build unix

package web

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/browser"
)

const focusedName = `document.activeElement.name || document.activeElement.textContent`

// TestPage has its parts share one Chromium and two tabs, since starting those costs more than the parts do.
func TestPage(t *testing.T) {
	chromium := browser.Start(t)
	first := quickTab(chromium, "first")
	second := quickTab(chromium, "second")
	signingIn(newMachine(t), first, second)
	twoPeople(newMachine(t), first, second)
	second.Run(`await page.close()`)
	editingOnAPhoneByKeyboard(newMachine(t), first)
	formsJobsAndApprovals(newMachine(t), first)
}

// quickTab opens a tab whose timers run five times as fast, so that no step waits a second for a poll.
func quickTab(chromium *browser.Browser, person string) browser.Tab {
	tab := chromium.Open(person, "about:blank")
	tab.Run(`await page.addInitScript(() => {
		const later = window.setTimeout;
		window.setTimeout = (action, delay) => later(action, delay / 5);
	})`)
	return tab
}

func signingIn(m machine, tab, other browser.Tab) {
	s := m.web()
	link := s.link()
	tab.Run(`await page.route('**/sign-in', (route) => setTimeout(() => route.continue(), 100), { times: 1 })`)
	tab.Go(link)
	tab.Want(`sessionStorage.length`, "1") // A reload at once finds the token, however slow signing in was.
	tab.Run(`await page.reload()`)
	tab.See("Nothing is waiting")
	tab.Want(`location.hash + document.cookie + localStorage.length`, "0")

	other.Go(link)
	other.See("has been used already", "toolsidecar web")
	other.Go(s.linkFor("on-call"))
	other.See("Nothing is waiting", "on-call")
	other.Run(`await page.getByText('on-call').click()`)
	other.Click("Sign out")
	other.See("You are signed out")

	m.agent("night").call("deploy", `{"service":"billing"}`)
	tab.Card("billing").Fill("Reason", "half a thou")
	tab.Want(`document.title`, "(1) Questions · toolsidecar")
	tab.Card("billing").Follow("deploy")
	tab.See("The model called it")
	tab.Follow("Questions")
	tab.Card("billing").See("Approve")

	s.stop()
	tab.See("The connection is lost")
	s = m.web("--addr", strings.Split(link, "/")[2])
	tab.See("Your session has ended")
	tab.Go(s.link())
	tab.See("Deploy billing")
	tab.Want(`document.querySelector('[name=reason]').value`, "half a thou")
}

func twoPeople(m machine, first, second browser.Tab) {
	s := m.web()
	s.link()
	night := m.agent("night")
	first.Go(s.linkFor("first"))
	second.Go(s.linkFor("second"))
	night.call("deploy", `{"service":"billing"}`)
	second.See("Deploy billing")
	night.call("deploy", `{"service":"search"}`)

	// One settles a question and another comes, while the other person types below.
	const place = `return JSON.stringify(await here.getByRole('button', { name: 'Approve' }).boundingBox())`
	second.Card("search").Fill("Reason", "not ye")
	before := second.Card("search").Run(place)
	first.Card("billing").Click("Approve")
	m.has(night.result(), "billing")
	night.call("deploy", `{"service":"mail"}`)
	second.See("Already answered: first (web) approved it", "Deploy mail")
	if after := second.Card("search").Run(place); after != before {
		m.Errorf("Approve has moved from %s to %s", before, after)
	}

	// The second person's page hears nothing more, so both answer the same open question.
	second.Run(`await page.route(/shown=/, () => {}); await page.waitForRequest(/shown=/)`)
	first.Card("search").Click("Approve")
	m.has(night.result(), "search")
	second.Press("t")
	second.Want(`document.activeElement.value`, "not yet")
	second.Press("Enter")
	second.Card("search").See("first (web) approved it", "Your answer was not taken")

	// A minute later, the finished card that is below the window has gone, and the one in sight has not.
	first.Card("search").See("You approved it")
	first.See("Deploy mail")
	first.Run(`await page.setViewportSize({ width: 320, height: 240 })`)
	first.Run(`await page.evaluate(() => { scrollTo(0, 0); Date.now = () => new Date().getTime() + 60_000 })`)
	first.Card("search").Run(`await here.waitFor({ state: 'detached' })`)
	first.See("Deploy billing")

	// Clearing moves the last question up, and its buttons take no click at first.
	first.Want(`document.querySelector('.clear').click(),
		getComputedStyle(document.querySelector('.primary')).pointerEvents`, "none")

	// Those of a page that has just loaded take one at once.
	first.Run(`await page.addInitScript(() => new MutationObserver(() => {
		window.wasHeld ||= document.querySelector('[data-hold]') !== null;
	}).observe(document, { subtree: true, childList: true })); await page.reload()`)
	first.See("Deploy mail")
	first.Want(`wasHeld`, "false")
}

func editingOnAPhoneByKeyboard(m machine, tab browser.Tab) {
	tab.Go(m.web().link())
	tab.Run(`await page.setViewportSize({ width: 320, height: 640 })`)
	night := m.agent("an-agent-whose-name-needs-more-than-a-line")
	long := strings.Repeat("x", 5000) + "<img src=x>"
	untouched := `"build":9007199254740993,"notes":"\r\n` + long + `\r\n"`
	night.call("deploy", `{"service":"api","replicas":2,`+untouched+`}`)
	tab.See(long)
	tab.Want(`document.documentElement.scrollWidth <= innerWidth && !document.querySelector('img')`, "true")

	tab.Press("j", "Tab", "Tab")
	tab.Want(focusedName, "remember")
	tab.Press("Enter", "Tab", "Tab") // Enter on a checkbox does not approve.
	tab.Want(focusedName, "Edit")
	tab.Press("Enter")
	tab.See("Run it with these instead")
	tab.Want(focusedName, "field.service")
	tab.Fill("replicas", "0")
	tab.Press("Enter")
	tab.See("replicas: minimum")
	tab.Want(`document.activeElement.value`, "0")

	// The owner's rule refuses this edit, and asks again.
	tab.Fill("replicas", "60")
	tab.Press("Enter")
	tab.See("was refused, and did not run")
	tab.Follow("See why")
	tab.See("All questions", "Ask the platform team")
	tab.Click("Edit")
	tab.Fill("replicas", "3")
	tab.Click("Approve")
	m.has(night.result(), `{"service":"api","replicas":3,`+untouched+`}`)

	tab.Follow("Journal")
	tab.Choose("State", "failed")
	tab.See("No calls match")
	tab.Run(`await page.goBack()`)
	tab.See("replicas: 3")
	tab.Want(`[...document.querySelectorAll('td.took:not(:empty)')].every((cell) => cell.offsetWidth > 50)`, "true")
	tab.Follow("replicas: 3")
	tab.See("approved it with other arguments", "It completed")
	tab.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")
}

func formsJobsAndApprovals(m machine, tab browser.Tab) {
	tab.Go(m.web().link())
	night := m.agent("night")
	night.call("release", `{}`)
	tab.Fill("Version", "2.4")
	tab.Fill("Build", "18446744073709551617")
	tab.Choose("Channel", "stable")
	tab.Check("macos")
	tab.Check("Announce")
	tab.Click("Submit answer")
	m.has(night.result(), `"version":"2.4"`, `"build":18446744073709551617`, `"percent":10`,
		`"channel":"stable"`, `"targets":["macos"]`, `"announce":true`)

	night.call("deploy", `{"service":"api","env":"staging"}`)
	tab.Check("Remember")
	tab.Click("Approve")
	night.result()
	tab.Follow("Remembered approvals")
	tab.See(`env = "staging"`)
	tab.Click("Revoke")
	tab.See("Nothing is remembered")

	gate := filepath.Join(m.home, "gate")
	m.ok(syscall.Mkfifo(gate, 0o600))
	m.Cleanup(func() { _ = m.command("cancel", "--agent", "night", "3").Run() }) // A job outlives its sidecar.
	night.call("build", `{}`)
	tab.Follow("Jobs")
	tab.See("green <b>half")
	tab.Follow("build")
	tab.See("This is the end")
	m.ok(os.WriteFile(gate, []byte(" and the rest\n"), 0o600))
	tab.Run(`await page.getByRole('log').getByText('the rest').waitFor()`)
	tab.Want(`document.querySelector('[role=log]').textContent.slice(-34)`, "100000\ngreen <b>half and the rest\n")
	tab.Click("Stop")
	tab.See("stopped on request")
	tab.Follow("See the call")
	tab.See("Cancelled by", "(web)")
}
