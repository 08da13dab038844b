package notify

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol"
)

func TestSlackSaysWhoWaitsAndWhereToLook(t *testing.T) {
	question := &protocol.NotifiedQuestion{Kind: protocol.KindApproval, Title: "Deploy api 1.2 to production"}
	for _, c := range []struct {
		state    protocol.CallState
		question *protocol.NotifiedQuestion
		want     string
	}{
		{protocol.CallWaiting, question, "✋ Agent `a` is waiting for an approval in `deploy`:\n" +
			"`Deploy api 1.2 to production`\nThread `t`. To look: `toolsidecar inbox --all-agents` or `toolsidecar web`"},
		{protocol.CallFailed, nil, "❌ The job `deploy` of agent `a` has failed.\n" +
			"Thread `t`. To look: `toolsidecar jobs --all-agents`"},
		{protocol.CallUnknown, nil, "⚠️ Agent `a` was cut off in `deploy`, which may or may not have taken effect.\n" +
			"Thread `t`. To look: `toolsidecar log --all-agents`"},
	} {
		data := protocol.NotificationData{Agent: "a", ThreadID: "t", Tool: "deploy", State: c.state}
		data.Question = c.question
		if got := slackMessageOf(protocol.Notification{Data: data}).Text; got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}

func FuzzSlackTextNeitherMentionsNorLinks(f *testing.F) {
	for _, seed := range []string{
		"<!channel> <@U1> <#C1> <!subteam^S1> &lt;!here&gt;", "@here @@everyone #general @\u202eall",
		"<https://example.com|x> https://example.com www.example.com example。com a@example.com tel:1",
		"`\n```\n[x](//example.com) ![](y)", "", "\xff", strings.Repeat("&", 2000), strings.Repeat("@a", 2000),
	} {
		f.Add(seed)
	}
	active := regexp.MustCompile(`[<>]|[@#][\pL\pN]|:[/\pL\pN]|[.。]\pL|\]\(|\x{202e}`)
	f.Fuzz(func(t *testing.T, text string) {
		question := &protocol.NotifiedQuestion{Title: text}
		data := protocol.NotificationData{Agent: text, ThreadID: text, Tool: text, Question: question}
		got := slackMessageOf(protocol.Notification{Data: data}).Text
		if found := active.FindString(got); found != "" {
			t.Errorf("%q is in %q", found, got)
		}
		if strings.Count(got, "\n") != 2 || oneLine(text) != "" && strings.Count(got, "`") != 12 {
			t.Errorf("the text has left its place in %q", got)
		}
		if length := utf8.RuneCountInString(got); length > 2000 {
			t.Errorf("it has %d characters", length)
		}
	})
}
