//go:build unix

package codex

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// longTools take text of any length. The one with effects keeps what it was given.
const longTools = `
[tools.sql]
type = "command"
description = "Run statements."
command = ["sh", "-c", 'printf %s "$1" > statements; echo sql >> effects; echo "ran them"', "sh", "{text}"]
approval = true
args.text = { type = "string" }

[tools.choose]
type = "command"
description = "Ask for a region."
command = ["sh", "-c", 'exec "$TOOLSIDECAR" ask "$1" --choice eu --choice us', "sh", "{text}"]
asks = true
args.text = { type = "string" }

[tools.fill]
type = "command"
description = "Ask for a form."
command = ["sh", "-c", 'exec "$TOOLSIDECAR" ask "$1" --schema "$2"', "sh", "{text}", "{schema}"]
asks = true
args.text = { type = "string" }
args.schema = { type = "string" }
`

func (r *rig) addLongTools() { r.write("tools.toml", r.read("tools.toml")+longTools) }

// numbered returns count lines, in each of which the format gets the line's number.
func numbered(format string, count int) []string {
	var lines []string
	for number := 1; number <= count; number++ {
		lines = append(lines, fmt.Sprintf(format, number))
	}
	return lines
}

// migrationLines hide what matters below a screenful of what does not.
func migrationLines() []string {
	return append(numbered("UPDATE users SET seen = 1 WHERE id = %d;", 45), "DROP TABLE users;")
}

func callWithLines(callID, tool string, lines []string) object {
	arguments := must(json.Marshal(object{"text": strings.Join(lines, "\n")}))
	return direct(callID, "sidecar."+tool, string(arguments))
}

// reader is a person at the terminal UI, who knows only what the screen has shown.
type reader struct {
	*terminal
	seen string
}

var (
	pageHeading = regexp.MustCompile(`Page (\d+) of (\d+)`)
	offer       = regexp.MustCompile(`\d\. Approve`)
)

// readerAt starts the UI in a window of that size, and has the model make the calls.
func (r *rig) readerAt(columns, rows int, calls ...object) *reader {
	r.t.Helper()
	r.addLongTools()
	u := &reader{terminal: r.terminalAfter("Go on.")}
	q := r.model.next()
	u.resize(columns, rows)
	q.reply(calls...)
	return u
}

func (u *reader) resize(columns, rows int) {
	u.t.Helper()
	u.tmux("resize-window", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows))
	// tmux tells the program a little later.
	device := strings.TrimSpace(u.tmux("display-message", "-p", "#{pane_tty}"))
	eventually(u.t, "the new size", func() bool {
		return u.run("sh", "-c", `stty size < "$0"`, device) == fmt.Sprintln(rows, columns)
	})
}

// openPrompt returns the part of a screen below the history, or "" if no option or field is drawn there.
func openPrompt(screen string) string {
	headings := pageHeading.FindAllStringIndex(screen, -1)
	if headings == nil {
		return ""
	}
	prompt := screen[headings[len(headings)-1][0]:]
	if strings.Contains(prompt, "answer: ") || !strings.Contains(prompt, "› ") {
		return ""
	}
	return prompt
}

// readPage waits for a page, and returns its number and the number of pages.
func (u *reader) readPage() (number, count int) {
	u.t.Helper()
	var prompt string
	eventually(u.t, "a page", func() bool {
		prompt = openPrompt(u.tmux("capture-pane", "-p"))
		return prompt != ""
	})
	u.seen += prompt
	heading := pageHeading.FindStringSubmatch(prompt)
	number = must(strconv.Atoi(heading[1]))
	count = must(strconv.Atoi(heading[2]))
	if number < count && offer.MatchString(prompt) {
		u.t.Fatalf("Approve is offered before the last page:\n%s", prompt)
	}
	return number, count
}

// turnPage presses a key until the page with that number is open.
func (u *reader) turnPage(key string, number int) {
	u.t.Helper()
	heading := fmt.Sprintf("Page %d of", number)
	u.pressUntil(key, func(screen string) bool { return strings.HasPrefix(openPrompt(screen), heading) })
}

func (u *reader) readToTheEnd() (pages int) {
	u.t.Helper()
	for {
		number, count := u.readPage()
		if number == count {
			return count
		}
		u.turnPage("2", number+1)
	}
}

// answerLastPage presses a key until the prompt has gone, and returns the model's next request.
func (u *reader) answerLastPage(key string) *request {
	u.t.Helper()
	u.pressUntil(key, func(string) bool { return len(u.model.requests) > 0 })
	return u.model.next()
}

func TestTerminalShowsAllOfALongApproval(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		lines := migrationLines()
		u := r.readerAt(80, 24, callWithLines("call", "sql", lines))
		pages := u.readToTheEnd()
		contains(t, "the pages", u.seen, lines...)
		contains(t, "the pages", u.seen, `Folder: "`+r.work, "3. Approve")

		// One press too many of the key that turns the pages approves nothing.
		u.turnPage("2", pages-1)
		u.turnPage("2", pages)
		r.wantEffects()

		contains(t, "the result", u.answerLastPage("3").output("call"), "ran them")
		r.wantEffects("sql")
		if ran := r.read("work/statements"); ran != strings.Join(lines, "\n") {
			t.Errorf("the tool got:\n%s", ran)
		}
	})
}

func TestTerminalPagesFitOtherWindowsAndText(t *testing.T) {
	t.Parallel()
	words := numbered("w%03d.", 120)
	lines := []string{
		strings.Join(words[:80], " "),
		strings.Join(words[80:100], " 日本語の文字列🙂 "),
		strings.Repeat("\n", 20) + strings.Join(words[100:], "\t"),
		strings.Repeat("x", 300) + " last.",
	}
	for _, size := range [][2]int{{40, 20}, {100, 12}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			u := newRig(t, plain).readerAt(size[0], size[1], callWithLines("call", "sql", lines))
			u.readToTheEnd()
			contains(t, "the pages", u.seen, words...)
			contains(t, "the pages", u.seen, "last.", "Folder:")
			if count := strings.Count(u.seen, "語"); count != 19 {
				t.Errorf("%d of the 19 wide words were shown", count)
			}
		})
	}
}

func TestTerminalPagesFollowAResize(t *testing.T) {
	lines := migrationLines()
	u := newRig(t, plain).readerAt(120, 70, callWithLines("call", "sql", lines))
	u.await("2. Approve")
	u.resize(60, 7)
	u.await("toolsidecar inbox")
	u.resize(60, 20)
	u.readToTheEnd()
	contains(t, "the pages", u.seen, lines...)
	contains(t, "the result", u.answerLastPage("3").output("call"), "ran them")
}

func TestTerminalLeavesTooManyPagesForTheInbox(t *testing.T) {
	r := newRig(t, plain)
	lines := numbered("DELETE FROM users WHERE id = %d;", 1000)
	u := r.readerAt(80, 24, callWithLines("call", "sql", lines))
	u.await("toolsidecar inbox", "2. Leave it for the inbox")
	if screen := u.tmux("capture-pane", "-p"); offer.MatchString(screen) {
		t.Fatalf("Approve is offered:\n%s", screen)
	}
	u.pressUntil("2", func(screen string) bool { return !strings.Contains(screen, "1. Deny") })
	contains(t, "the inbox", r.run("toolsidecar", "inbox"), lines...)
	r.wantEffects()
	r.run("toolsidecar", "answer", r.inbox(1)[0].ID)
	contains(t, "the result", r.model.next().output("call"), "ran them")
}

func TestTerminalShowsAllOfALongQuestion(t *testing.T) {
	lines := numbered("Line %d of the question.", 30)
	u := newRig(t, plain).readerAt(80, 24, callWithLines("call", "choose", lines))
	u.readToTheEnd()
	contains(t, "the pages", u.seen, lines...)
	u.pressUntil("Down", func(screen string) bool { return strings.Contains(screen, "› 2. us") })
	u.press("Tab")
	u.await("Add notes")
	u.submit("but not Ohio")
	contains(t, "the result", u.model.next().output("call"), "us\nbut not Ohio")
}

func TestTerminalShowsAllOfALongForm(t *testing.T) {
	lines := numbered("Line %d of the question.", 20)
	about := numbered("Line %d about the field.", 20)
	field := object{"type": "string", "description": strings.Join(about, "\n")}
	schema := must(json.Marshal(object{"type": "object", "properties": object{"name": field}}))
	arguments := must(json.Marshal(object{"text": strings.Join(lines, "\n"), "schema": string(schema)}))
	u := newRig(t, plain).readerAt(80, 24, direct("call", "sidecar.fill", string(arguments)))
	u.readToTheEnd()
	contains(t, "the pages", u.seen, lines...)
	contains(t, "the pages", u.seen, about...)
	u.submit("billing")
	contains(t, "the result", u.model.next().output("call"), `{"name":"billing"}`)
}

func TestLongApprovalLeadsWithItsSize(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.addLongTools()
		c := r.proxy()
		_, q := c.turn(c.newThread())
		lines := migrationLines()
		q.reply(callWithLines("call", "sql", lines))
		prompt := c.await(methodUserInput)
		text := decode[struct{ Questions []struct{ Question string } }](t, prompt.Params).Questions[0].Question
		size, rest, _ := strings.Cut(text, "\n\n")
		contains(t, "the first line", size, fmt.Sprintf("%d lines", strings.Count(rest, "\n")+1))
		for _, line := range lines {
			contains(t, "the prompt", rest, "| "+line+"\n")
		}
		c.answer(prompt, "Approve")
		contains(t, "the result", r.model.next().output("call"), "ran them")
		r.wantEffects("sql")
	})
}

func TestNoteIsNeitherLostNorADenial(t *testing.T) {
	r := newRig(t, plain)
	r.addLongTools()
	c := r.proxy()
	withNote := func(choice string) object {
		return object{"answers": object{"answer": object{"answers": []string{choice, "user_note: not Ohio"}}}}
	}
	_, prompt := c.askToDeploy(c.newThread(), "deploy")
	c.respond(prompt, withNote("Approve"))
	prompt = c.await(methodUserInput, "note", "billing")
	r.inbox(1)
	r.wantEffects()
	c.answer(prompt, "Approve")
	q := r.model.next()
	contains(t, "the result", q.output("deploy"), "deployed billing")

	q.reply(callWithLines("choose", "choose", []string{"Which region?"}))
	c.respond(c.await(methodUserInput, "Which region?"), withNote("us"))
	contains(t, "the result", r.model.next().output("choose"), "us\nnot Ohio")
}
