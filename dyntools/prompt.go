package dyntools

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// These bound, in characters, a value outside the arguments themselves, the body's line on
// remembering, and a note.
const (
	maxShownValue = 80
	maxCoversLine = 140
	maxNote       = 4 * maxQuotedArguments
)

// ApprovalText is the title of the question that asks to approve a call. In it {name} stands for
// an argument. A value that is more than a plain word is quoted, and a long one is cut short.
func ApprovalText(text string) Option {
	return func(t *Tool) {
		if t.input == nil || t.isForSibling(text) {
			return
		}
		if strings.TrimSpace(text) == "" {
			t.policy.refuse("approval_text", errors.New("it must not be empty"))
		}
		for _, name := range placeholder.Names(text) {
			t.policy.refuse("approval_text", t.checkArgument(name))
		}
		declared := placeholder.Declared{}
		for _, name := range t.input.Arguments() {
			declared[name] = placeholder.Traits{}
		}
		t.policy.text = declared.Split(strings.TrimSpace(text))
	}
}

// approvalQuestion asks to approve the call. notes say why a person is asked again, if they are.
func (x *execution) approvalQuestion(notes []string) (persist.Question, error) {
	preview, previewNotes, err := x.runPreview()
	if err != nil {
		return persist.Question{}, err
	}
	covered := x.coverage()
	approval := &protocol.Approval{
		Covers:  covered.text,
		Preview: preview,
		Folders: x.folders(),
	}
	for _, note := range slices.Concat(x.ownNotes(), previewNotes, notes) {
		approval.Notes = append(approval.Notes, x.rt.options.Secrets.line(note, maxNote))
	}
	return persist.Question{
		Kind:     protocol.KindApproval,
		Title:    x.approvalTitle(),
		Body:     x.approvalBody(approval),
		Approval: approval,
		Input:    x.tool.input.JSON,
		Values:   covered.values,
	}, nil
}

// ownNotes say what is special about this call.
func (x *execution) ownNotes() (notes []string) {
	if x.bringsSecrets() {
		notes = append(notes, "Credentials: the thread's own")
	}
	switch r := x.ruling; {
	case r == nil || r.Verdict != protocol.VerdictAsk:
	case r.Reason == "":
		notes = append(notes, "Asked by "+r.Rule)
	default:
		notes = append(notes, "Asked by "+r.Rule+": "+r.Reason)
	}
	return notes
}

func (x *execution) approvalTitle() string {
	if x.tool.policy.text == nil {
		return fmt.Sprintf("Allow the tool %s to run?", x.tool.name)
	}
	arguments := x.withDefaults(x.asked)
	var title strings.Builder
	for _, part := range x.tool.policy.text {
		switch text := arguments.Text(part.Name); {
		case part.Name == "":
			title.WriteString(part.Literal)
		case arguments[part.Name] == nil:
			title.WriteString("(none)")
		case isPlainWord(text):
			title.WriteString(text)
		default:
			title.WriteString(x.showValue(arguments.Member(part.Name)))
		}
	}
	return title.String()
}

// isPlainWord reports whether a text can stand in a sentence without quotes, and not pass for more of it.
func isPlainWord(text string) bool {
	isOther := func(r rune) bool {
		isASCIIWord := r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		// Letters that have no case are left out, since some of them look like a space or a quote.
		return !isASCIIWord && !unicode.IsLower(r) && !unicode.IsUpper(r) && !strings.ContainsRune("_-./:@+=~#%", r)
	}
	return text != "" && len(text) <= maxShownValue && !strings.ContainsFunc(text, isOther)
}

// showValue returns a model's value as JSON on one short line. A text that is cut short keeps its quotes.
func (x *execution) showValue(value json.RawMessage) string {
	secrets := x.rt.options.Secrets
	shown := secrets.line(string(secrets.set().JSON(value)), maxShownValue)
	if value[0] == '"' && strings.HasSuffix(shown, "…") {
		return shown + `"`
	}
	return shown
}

// approvalBody lays out an approval's parts for a host that shows only text.
func (x *execution) approvalBody(approval *protocol.Approval) string {
	var lines []string
	if approval.Preview != "" {
		lines = append(lines, "Preview:", previewMark+strings.ReplaceAll(approval.Preview, "\n", "\n"+previewMark))
	}
	if x.tool.policy.text != nil {
		lines = append(lines, "Tool: "+x.tool.name)
	}
	// A secret of several lines would no longer be found once they are marked.
	arguments := x.rt.options.Secrets.set().JSON(x.shown)
	lines = append(lines, fmt.Sprintf("Arguments: %s", protocol.Readable(arguments)))
	for _, folder := range approval.Folders {
		lines = append(lines, fmt.Sprintf("Folder: %q", folder))
	}
	lines = append(lines, approval.Notes...)
	if approval.Covers != "" {
		lines = append(lines, "Remembering covers "+x.rt.options.Secrets.line(approval.Covers+".", maxCoversLine))
	}
	return strings.Join(lines, "\n")
}

// folders returns where the call will work.
func (x *execution) folders() []string {
	if x.tool.folders == nil {
		return []string{x.call.Cwd}
	}
	return x.tool.folders(x.readOnlyCall())
}
