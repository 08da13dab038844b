package dyntools

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// maxIndented bounds the arguments that are shown indented, since indenting
// deep JSON multiplies its size.
const maxIndented = 16 << 10

func (j *job) approvalQuestion() persist.Question {
	arguments := jsontext.Value(j.shown).Clone()
	if len(arguments) <= maxIndented {
		_ = arguments.Indent(jsontext.WithIndent("  ")) // they have been validated
	}
	if len(j.shown) > maxIndented || len(arguments) > 4*maxIndented {
		_ = arguments.Compact()
	}
	body := fmt.Sprintf("Arguments: %s\nFolder: %q", arguments, j.call.Cwd)
	if j.bringsSecrets() {
		body += "\nCredentials: the thread's own"
	}
	return persist.Question{Kind: protocol.KindApproval, Title: fmt.Sprintf("Allow the tool %s to run?", j.tool.name), Body: body}
}
