package dyntools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/placeholder"
)

const (
	// These bound how much of a preview a person is shown.
	maxPreviewBytes = 16 << 10
	maxPreviewLines = 200
	// previewMark begins each line of a preview in a question's body, so that none can pass for the body's own.
	previewMark = "  | "
)

// PreviewFunc tells a person what a call would do. It runs before anyone has approved, so it must have
// no effect, and it cannot ask or call. The arguments have their defaults. If it fails, panics or outlasts
// the [GuardrailTimeout], the question says so. Text that comes with an error is shown too.
type PreviewFunc func(ctx context.Context, call *Call) (string, error)

// Preview puts a function's text in the question that asks to approve a call. The text passes the
// tool's output guardrails.
func Preview(preview PreviewFunc) Option { return func(t *Tool) { t.policy.preview = preview } }

// PreviewTemplate is [Preview] for a function that is made of templates, in which {name} stands for an
// argument. build gets the tool's input schema, and its error is a fault of the tool's definition.
func PreviewTemplate(templates []string, build func(inputSchema json.RawMessage) (PreviewFunc, error)) Option {
	return func(t *Tool) {
		if t.input == nil || t.isForSibling(templates...) {
			return
		}
		for _, template := range templates {
			t.policy.refuse("preview", t.checkLonePlaceholder(template))
		}
		var err error
		t.policy.preview, err = build(t.input.JSON)
		t.policy.refuse("preview", err)
	}
}

// checkLonePlaceholder refuses a template such as {name} or --option={name}, if the name is no argument.
// Elsewhere braces may be a script's own.
func (t *Tool) checkLonePlaceholder(template string) error {
	for _, name := range placeholder.Names(template) {
		before, isLast := strings.CutSuffix(template, "{"+name+"}")
		if isLast && (before == "" || strings.HasPrefix(before, "-") && strings.HasSuffix(before, "=")) {
			return t.checkArgument(name)
		}
	}
	return nil
}

// runPreview returns the preview's text, masked and bounded, and notes on what is missing from it.
// It fails only if the call is stopped.
func (x *execution) runPreview() (text string, notes []string, err error) {
	if x.tool.policy.preview == nil {
		return "", nil, nil
	}
	if err := x.takeSlot(); err != nil {
		return "", nil, err
	}
	text, cause := x.callPreview()
	said, err := x.guardOutput(Output{Kind: OutputPreview, Content: []Content{{Text: text}, {Text: cause}}})
	if err == nil && len(said.Content) != 2 {
		err = errors.New("it changed the preview's shape")
	}
	if err != nil {
		return "", []string{fmt.Sprintf("A guardrail withheld the preview: %v", err)}, x.ctx.Err()
	}
	text, omitted := cutPreview(x.rt.options.Secrets.Mask(said.Content[0].Text))
	switch {
	case cause != "":
		notes = append(notes, "The preview failed: "+x.rt.options.Secrets.line(said.Content[1].Text, maxRuleReason))
	case text == "":
		notes = append(notes, "The preview printed nothing.")
	}
	if omitted {
		notes = append(notes, "The preview is too long, so only its start is shown.")
	}
	return text, notes, x.ctx.Err()
}

// callPreview returns the preview's text, and the cause if it has failed.
func (x *execution) callPreview() (text, cause string) {
	var printed string
	var failed error
	tool := x.tool // A function that is left behind must not read x.
	err := x.runCheck("it did not end within %v", func(ctx context.Context, call *Call) error {
		printed, failed = tool.policy.preview(ctx, tool.callWithDefaults(call))
		return nil
	})
	if err != nil { // It may still be running.
		return "", err.Error()
	}
	colours := regexp.MustCompile("\x1b\\[[0-9;]*[mK]")
	text = colours.ReplaceAllString(strings.ReplaceAll(printed, "\r\n", "\n"), "")
	if failed != nil {
		return text, failed.Error()
	}
	return text, ""
}

func cutPreview(whole string) (text string, omitted bool) {
	whole = strings.TrimLeft(strings.TrimRight(whole, " \t\n"), "\n")
	lines := strings.SplitN(whole[:min(len(whole), maxPreviewBytes)], "\n", maxPreviewLines+1)
	text = strings.Join(lines[:min(len(lines), maxPreviewLines)], "\n")
	return strings.ToValidUTF8(text, "\uFFFD"), len(text) < len(whole)
}
