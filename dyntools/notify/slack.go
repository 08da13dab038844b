package notify

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// These are how many bytes a name and a title may take. Discord refuses a message of over 2,000 characters.
const (
	nameLimit  = 150
	titleLimit = 1000
)

// slackMessage has only text, since the chats that take Slack's format do not all show its blocks.
type slackMessage struct {
	Text string `json:"text"`
	// Parse is "none", with which Slack makes no links of its own.
	Parse       string `json:"parse"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func slackMessageOf(notification protocol.Notification) slackMessage {
	return slackMessage{Text: strings.Join(slackLines(notification), "\n"), Parse: "none"}
}

func slackLines(notification protocol.Notification) []string {
	data := notification.Data
	agent := inert(data.Agent, nameLimit)
	tool := inert(data.Tool, nameLimit)
	thread := inert(data.ThreadID, nameLimit)
	switch {
	case data.Question != nil:
		return []string{
			fmt.Sprintf("✋ Agent %s is waiting for %s in %s:", agent, awaited(data.Question.Kind), tool),
			inert(data.Question.Title, titleLimit),
			fmt.Sprintf("Thread %s. To look: `toolsidecar inbox --all-agents` or `toolsidecar web`", thread),
		}
	case data.State == protocol.CallUnknown:
		const cutOff = "⚠️ Agent %s was cut off in %s%s, which may or may not have taken effect."
		return []string{
			fmt.Sprintf(cutOff, agent, tool, because(data.Reason)),
			fmt.Sprintf("Thread %s. To look: `toolsidecar log --all-agents`", thread),
		}
	}
	sign, ending := describeEnd(data.State)
	return []string{
		fmt.Sprintf("%s The job %s of agent %s %s.", sign, tool, agent, ending),
		fmt.Sprintf("Thread %s. To look: `toolsidecar jobs --all-agents`", thread),
	}
}

func because(reason protocol.Reason) string {
	if reason == "" {
		return ""
	}
	return " (" + reason.Explain() + ")"
}

func awaited(kind protocol.InteractionKind) string {
	if kind == protocol.KindApproval {
		return "an approval"
	}
	return "an answer"
}

func describeEnd(state protocol.CallState) (sign, ending string) {
	switch state {
	case protocol.CallCompleted:
		return "✅", "has completed"
	case protocol.CallFailed:
		return "❌", "has failed"
	}
	return "⏹️", "was cancelled"
}

// inert writes a model's text so that it can neither mention nor link. It becomes one line of
// code, in which Markdown does nothing. Slack still reads its own marks there, so those are
// escaped. A zero-width space breaks up whatever a chat might take for a name or an address.
func inert(text string, limit int) string {
	var written strings.Builder
	var previous rune
	for _, r := range oneLine(text) {
		if written.Len() >= limit {
			written.WriteString("…")
			break
		}
		if couldLink(previous, r) {
			written.WriteString("\u200b")
		}
		written.WriteString(escape(r))
		previous = r
	}
	if written.Len() == 0 {
		return "(none)"
	}
	return "`" + written.String() + "`"
}

// oneLine also turns invisible characters into spaces, since a chat may drop them and so join what they part.
func oneLine(text string) string {
	isBlank := func(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf) }
	return strings.Join(strings.FieldsFunc(text, isBlank), " ")
}

// couldLink reports whether two characters could be part of a mention, a scheme, a domain or a Markdown link.
func couldLink(first, second rune) bool {
	switch first {
	case '@', '#', ':':
		return second != ' ' && second != '"'
	case '.', '。', '．', '｡':
		return unicode.IsLetter(second)
	case ']':
		return second == '('
	}
	return false
}

func escape(r rune) string {
	switch r {
	case '&':
		return "&amp;"
	case '<':
		return "&lt;"
	case '>':
		return "&gt;"
	case '`':
		return "'"
	}
	return string(r)
}
