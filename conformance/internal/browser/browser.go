// Package browser lets a test use a page in Chromium as a person does: by roles, labels and text.
package browser

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

//go:embed driver.mjs
var driver string

// Browser is a running Chromium. It serves one step at a time.
type Browser struct {
	t    *testing.T
	in   *json.Encoder
	out  *json.Decoder
	tabs int
}

// Start runs Chromium until the test ends. The test's folder must lie beside conformance/peers.
func Start(t *testing.T) *Browser {
	t.Helper()
	peers, err := filepath.Abs("../peers")
	need(t, err)
	_, err = os.Stat(filepath.Join(peers, "node_modules", "playwright-core"))
	need(t, err)
	chromium, err := exec.LookPath("chromium")
	need(t, err)
	cmd := exec.Command("node", "--input-type=module", "--eval", driver, peers, chromium)
	var log bytes.Buffer
	cmd.Stderr = &log
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	in, err := cmd.StdinPipe()
	need(t, err)
	out, err := cmd.StdoutPipe()
	need(t, err)
	need(t, cmd.Start())
	t.Cleanup(func() {
		_ = in.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the browser: %v\n%s", err, &log)
		}
	})
	return &Browser{t: t, in: json.NewEncoder(in), out: json.NewDecoder(out)}
}

func need(t *testing.T, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("a real peer is missing: %v", err)
	} else if err != nil {
		t.Skipf("a real peer is missing: %v", err)
	}
}

// Tab is a page, or the part of it that [Tab.Card] has picked. Each step waits for what it needs.
type Tab struct {
	browser *Browser
	number  int
	person  string
	card    string
}

// Open opens a link in a new tab of a person's own profile.
func (b *Browser) Open(person, link string) Tab {
	b.t.Helper()
	b.tabs++
	tab := Tab{browser: b, number: b.tabs, person: person}
	tab.Go(link)
	return tab
}

// Card narrows the steps to the question that has a text.
func (tab Tab) Card(text string) Tab {
	tab.card = text
	return tab
}

// Run runs Playwright code, which sees page, here and args, and returns its value as a text.
func (tab Tab) Run(script string, args ...string) string {
	b := tab.browser
	b.t.Helper()
	step := struct {
		Tab    int      `json:"tab"`
		Person string   `json:"person"`
		Script string   `json:"script"`
		Args   []string `json:"args"`
	}{tab.number, tab.person, "const here = within(args.shift());" + script, append([]string{tab.card}, args...)}
	var reply struct{ Value, Error string }
	if err := b.in.Encode(step); err != nil {
		b.t.Fatal(err)
	}
	if err := b.out.Decode(&reply); err != nil || reply.Error != "" {
		b.t.Fatalf("%s %.200q: %v %s", script, args, err, reply.Error)
	}
	return reply.Value
}

// Go puts a link in the address bar.
func (tab Tab) Go(link string) {
	tab.browser.t.Helper()
	tab.Run(`await page.goto(args[0])`, link)
}

// Click presses the button that has a name.
func (tab Tab) Click(name string) {
	tab.browser.t.Helper()
	tab.Run(`await here.getByRole('button', { name: args[0], exact: true }).click()`, name)
}

// Follow follows the first link whose name has a text.
func (tab Tab) Follow(text string) {
	tab.browser.t.Helper()
	tab.Run(`await here.getByRole('link', { name: args[0] }).first().click()`, text)
}

// Fill types into the control that has a label.
func (tab Tab) Fill(label, text string) {
	tab.browser.t.Helper()
	tab.Run(`await here.getByLabel(args[0], { exact: true }).fill(args[1])`, label, text)
}

// Choose picks an option of the list that has a label.
func (tab Tab) Choose(label, option string) {
	tab.browser.t.Helper()
	tab.Run(`await here.getByLabel(args[0], { exact: true }).selectOption(args[1])`, label, option)
}

// Check ticks the checkbox whose label has a text.
func (tab Tab) Check(text string) {
	tab.browser.t.Helper()
	tab.Run(`await here.getByRole('checkbox', { name: args[0] }).check()`, text)
}

// Press presses keys, one after another.
func (tab Tab) Press(keys ...string) {
	tab.browser.t.Helper()
	tab.Run(`for (const key of args) await page.keyboard.press(key)`, keys...)
}

// See waits until each text is visible.
func (tab Tab) See(texts ...string) {
	tab.browser.t.Helper()
	tab.Run(`for (const text of args) await here.getByText(text).filter({ visible: true }).first().waitFor()`, texts...)
}

// Want fails the test unless an expression, evaluated in the page, has a value.
func (tab Tab) Want(expression, want string) {
	tab.browser.t.Helper()
	if got := tab.Run(`return page.evaluate(args[0])`, expression); got != want {
		tab.browser.t.Fatalf("%s is %.300q, want %.300q", expression, got, want)
	}
}
