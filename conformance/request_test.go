//go:build unix

package conformance

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// wireID reads an id as JSON if it is that, and otherwise as a string.
func wireID(word string) string {
	if json.Valid([]byte(word)) {
		return word
	}
	return encode(word)
}

func (s *script) line(format string, args ...any) {
	_, err := fmt.Fprintf(s.host(), format+"\n", args...)
	s.Check(err)
}

func (s *script) send(args []string) {
	s.line(`{"id":%s,"method":%q,"params":%s}`, wireID(args[0]), args[1], optional(args, 2, "{}"))
}

func (s *script) notify(args []string) {
	s.line(`{"method":%q,"params":%s}`, args[0], optional(args, 1, "{}"))
}

// call takes ID THREAD/TURN[/CALL] TOOL [ARGUMENTS [MEMBERS]].
func (s *script) call(args []string) {
	scope := append(strings.Split(args[1], "/"), args[0])
	params := fmt.Sprintf(`"threadId":%q,"turnId":%q,"callId":%q,"tool":%q`, scope[0], scope[1], scope[2], args[2])
	if len(args) > 3 {
		params += `,"arguments":` + args[3]
	}
	if len(args) > 4 {
		params += "," + args[4]
	}
	s.send([]string{args[0], "item/tool/call", "{" + params + "}"})
}

// write sends bytes as they are, after Go's escapes such as \n and \xff.
func (s *script) write(args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[0], `"`, `\"`) + `"`)
	s.Check(err)
	_, err = s.host().Write([]byte(text))
	s.Check(err)
}

// sendFresh sends a request under an id of its own, which it returns.
func (s *script) sendFresh(method, params string) string {
	s.host().requests++
	id := fmt.Sprint("#", s.host().requests)
	s.send([]string{id, method, params})
	return id
}

func (s *script) request(args []string) {
	s.result([]string{s.sendFresh(args[0], optional(args, 1, "{}")), optional(args, 2, "{}")})
}

func (s *script) refused(args []string) {
	s.errorReply(append([]string{s.sendFresh(args[0], args[1])}, args[2:]...))
}

func (s *script) submit(args []string) {
	params := fmt.Sprintf(`"id":%q,"action":"submit"`, args[0])
	if len(args) > 1 {
		params += `,"value":` + wireID(args[1])
	}
	s.request([]string{"interaction/resolve", "{" + params + "}", `{"outcome":"accepted"}`})
}

func (s *script) poll(args []string) {
	err := eventually(func() error { return s.try(args[2], string(s.reply(s.sendFresh(args[0], args[1])).Result)) })
	if err != nil {
		s.fail("%v", err)
	}
}

// quiet makes a round trip through the state, which is the longest that any
// request takes, so that what was due before it has arrived.
func (s *script) quiet([]string) {
	s.request([]string{"interaction/list", `{"limit":1}`})
	s.checkClaimed()
}

const atRest = `{"tasks":0,"responses":0,"publications":0,"interactions":0,"generations":0}`

func (s *script) idle([]string) {
	s.quiet(nil)
	s.poll([]string{"status", "{}", atRest})
	s.checkClaimed()
}
