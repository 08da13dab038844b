package dyntools

import (
	"fmt"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// approvalQuestion asks to approve the call. notes say why a person is asked again, if they are.
func (x *execution) approvalQuestion(notes []string) (persist.Question, error) {
	if x.bringsSecrets() {
		notes = append([]string{"Credentials: the thread's own"}, notes...)
	}
	covered := x.coverage()
	approval := &protocol.Approval{InputSchema: x.tool.input.JSON, Covers: covered.text, Folders: x.folders(), Notes: notes}
	// A secret of several lines would no longer be found once they are marked.
	arguments := x.rt.options.Secrets.set().JSON(x.shown)
	body := fmt.Sprintf("Arguments: %s", protocol.Readable(arguments))
	for _, folder := range approval.Folders {
		body += fmt.Sprintf("\nFolder: %q", folder)
	}
	for _, note := range notes {
		body += "\n" + note
	}
	return persist.Question{
		Kind:     protocol.KindApproval,
		Title:    fmt.Sprintf("Allow the tool %s to run?", x.tool.name),
		Body:     body,
		Approval: approval,
		Values:   covered.values,
	}, nil
}

// folders returns where the call will work.
func (x *execution) folders() []string {
	if x.tool.folders == nil {
		return []string{x.call.Cwd}
	}
	return x.tool.folders(x.readOnlyCall())
}
