package proxy

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	// itemToolOutput is the type of the item that a turn's toolOutput becomes.
	itemToolOutput = "functionCallOutput"
	// typeOutput is that item's type as the model is sent it.
	typeOutput = "function_call_output"
	// typeCall is the type of the item that such an output may answer.
	typeCall = "function_call"
	// madeUpCallPrefix starts the id of a call that the proxy adds to a history.
	madeUpCallPrefix = "call_toolsidecar_"
)

// toolOutput is a result that answers no call of Codex. With a Type it is an
// item of the history, the same that a turn's toolOutput becomes: a message
// would give a tool's text the standing of the user's or the developer's.
type toolOutput struct {
	Type      string `json:"type,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Output is a string, or []outputPart if there are images or sounds.
	Output any `json:"output,omitzero"`
	// Arguments take the place of Output in the item of the call itself.
	Arguments *string `json:"arguments,omitzero"`
	// Retain keeps a turn's toolOutput through a compaction.
	Retain bool `json:"retain,omitzero"`
}

type outputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	AudioURL string `json:"audio_url,omitempty"`
}

// outputLocked returns notices as a thread's model is shown them. Only the outcomes of
// jobs can share an output.
func (s *session) outputLocked(t *thread, notices ...*notice) toolOutput {
	name := notices[0].outcome.Tool
	if slices.ContainsFunc(notices, func(n *notice) bool { return n.outcome.Tool != name }) {
		name = protocol.ToolJobStatus
	}
	text := describe(notices, t.id, min(s.cutSizeLocked(t), maxToolOutput))
	if t.lacksReader() {
		text = withNoReaderNote(text, notices[0].outcome.Result.Kept)
	}
	return toolOutput{
		Name:      name,
		Namespace: namespaceOf(s.declaration.DynamicTools, name),
		Output:    withMedia(text, notices, s.version),
	}
}

// historyItemsLocked returns what adds a notice to a thread's history. A Codex
// that has no toolOutput keeps only an output that answers a call, so there the
// call comes with it.
func (s *session) historyItemsLocked(t *thread, n *notice) []toolOutput {
	output := s.outputLocked(t, n)
	output.Type = typeOutput
	if !s.version.lacksToolOutput() {
		return []toolOutput{output}
	}
	call := toolOutput{
		Type:      typeCall,
		CallID:    madeUpCallPrefix + rand.Text(),
		Name:      output.Name,
		Namespace: output.Namespace,
		Arguments: new(string(n.outcome.Arguments)),
	}
	return []toolOutput{call, {Type: output.Type, CallID: call.CallID, Output: output.Output}}
}

func withMedia(text string, notices []*notice, codex codexVersion) any {
	parts := []outputPart{{Type: "input_text", Text: text}}
	for _, n := range notices {
		items := n.outcome.Result.ContentItems
		if codex.losesSounds(items) { // The text must stay first: its first line names the jobs.
			parts = append(parts, outputPart{Type: "input_text", Text: noSoundNote})
		}
		for _, content := range codex.fit(items) {
			switch content.Type {
			case protocol.InputImage:
				parts = append(parts, outputPart{Type: "input_image", ImageURL: content.ImageURL})
			case protocol.InputAudio:
				parts = append(parts, outputPart{Type: "input_audio", AudioURL: content.AudioURL})
			}
		}
	}
	if len(parts) == 1 {
		return text
	}
	return parts
}

// firstText reads an output that Codex has recorded, which is a string or a list of parts.
func firstText(output jsontext.Value) string {
	if parts, _ := wire.Decode[[]outputPart](output); len(parts) > 0 {
		return parts[0].Text
	}
	text, _ := wire.Decode[string](output)
	return text
}

// endedMark follows the ids in the first line of an output that gives the outcomes of jobs.
// Later versions must go on knowing it, since they look for it in the histories of threads.
const endedMark = " ended in the background. "

// endedLine is that first line. No text of a tool is in it, so no job can pass for another.
func endedLine(notices []*notice) string {
	var ids []string
	for _, n := range notices {
		ids = append(ids, n.outcome.Job)
	}
	if len(ids) == 1 {
		return ids[0] + endedMark + "This is its outcome.\n"
	}
	return strings.Join(ids, ", ") + endedMark + "These are their outcomes.\n"
}

// jobsEndedIn returns the jobs whose outcomes the text of an output gives.
func jobsEndedIn(text string) []string {
	line, _, _ := strings.Cut(text, "\n")
	ids, _, found := strings.Cut(line, endedMark)
	if !found || !strings.HasPrefix(ids, protocol.JobPrefix) {
		return nil
	}
	return strings.Split(ids, ", ")
}

// describedIn reports whether the text of an output that Codex has recorded gives the notice.
func (n *notice) describedIn(text, threadID string) bool {
	if n.endsJob() {
		return slices.Contains(jobsEndedIn(text), n.outcome.Job)
	}
	return strings.HasPrefix(text, n.heading(threadID))
}

// heading says which call a notice is about, since the model is shown nothing but the
// tool's name.
func (n *notice) heading(threadID string) string {
	o := n.outcome
	ofSubAgent := o.ThreadID != threadID
	var lead string
	switch {
	case n.endsJob() && ofSubAgent:
		lead = "It is a job of your sub-agent, which has not been told of this.\n"
	case n.endsJob():
	case o.Job != "":
		lead = o.Job + " is running. An earlier call had not ended when its script or its turn did, so it goes on " +
			"as this job. Do not call it again. You will be given its outcome when it ends.\n"
	case ofSubAgent:
		lead = "This is the outcome of an earlier call by your sub-agent, which has not been told of it.\n"
	default:
		lead = "This is the outcome of an earlier call, which may have been reported as aborted.\n"
	}
	if ofSubAgent {
		lead += "sub-agent: " + o.ThreadID + "\n"
	}
	return fmt.Sprintf("%scall id: %s\ntool: %s\n", lead, o.CallID, o.Tool)
}

const (
	// shortArguments is how much of a call's arguments is given when its result needs the room.
	shortArguments = 300
	// leastResult is how much room a result must have in an output that it shares.
	leastResult = 400
	// dividerLength is how many random characters part the outcomes in one output.
	dividerLength = 8
)

// section is the text of one notice, in the parts that can be shortened on their own.
type section struct {
	heading, arguments, state string
	result                    protocol.CallResult
}

func sectionsOf(notices []*notice, threadID string) (lead string, sections []section) {
	if notices[0].endsJob() {
		lead = endedLine(notices)
	}
	// No job can know this, so none can print what passes for the start of another's outcome.
	divider := "--- " + rand.Text()[:dividerLength]
	if len(notices) > 1 {
		lead += "Only a line that begins with \"" + divider + "\" starts one."
	}
	for _, n := range notices {
		o := n.outcome
		part := section{heading: n.heading(threadID), arguments: string(o.Arguments), result: o.Result}
		if len(notices) > 1 {
			part.heading = "\n\n" + divider + " job: " + o.Job + "\n" + part.heading
		}
		if o.Job == "" || n.endsJob() {
			part.state = fmt.Sprintf("state: %s\nsuccess: %t\nresult:\n", o.State, o.Result.Success)
		}
		sections = append(sections, part)
	}
	return lead, sections
}

func (p section) head(arguments string) string {
	return p.heading + "arguments: " + arguments + "\n" + p.state
}

func (p section) whole() string { return p.head(p.arguments) + p.result.Text() }

func (p section) shortHead() string {
	if len(p.arguments) <= shortArguments {
		return p.head(p.arguments)
	}
	return p.head(firstBytes(p.arguments, shortArguments) + "…")
}

// leastSize is the room that the section needs beside others. A result that is not kept
// cannot be read again, so it needs room for all of it.
func (p section) leastSize() int {
	size := len(p.result.Text())
	if p.result.Kept != nil && p.result.Kept.ID != "" {
		size = min(size, leastResult)
	}
	return len(p.shortHead()) + size
}

// within returns the section in about that many bytes, at most.
func (p section) within(size int) string {
	if whole := p.whole(); len(whole) <= size {
		return whole
	}
	head := p.shortHead()
	text := p.result.Text()
	if len(head)+len(text) <= size {
		return head + text
	}
	if kept := p.result.Kept; kept != nil {
		head += kept.Line()
		text = strings.TrimPrefix(text, kept.Line())
	}
	return head + withoutMiddle(text, size-len(head))
}

// howManyFit returns how many of the jobs' outcomes, at least one, can share an output of that size.
func howManyFit(outcomes []*notice, threadID string, size int) int {
	lead, sections := sectionsOf(outcomes, threadID)
	room := min(size, maxToolOutput) - len(lead)
	for i, part := range sections {
		room -= part.leastSize()
		if room < 0 {
			return max(1, i)
		}
	}
	return len(sections)
}

// describe returns the text of notices in at most size bytes. Codex would cut the middle
// out of a longer one, and with it whole outcomes. Each gets the room that it needs at
// least. The rest is shared evenly, and what a short one does not use goes to the others.
func describe(notices []*notice, threadID string, size int) string {
	lead, sections := sectionsOf(notices, threadID)
	spare := size - len(lead)
	wants := make([]int, len(sections))
	order := make([]int, len(sections))
	for i, part := range sections {
		spare -= part.leastSize()
		wants[i] = len(part.whole()) - part.leastSize()
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return wants[a] - wants[b] })
	texts := make([]string, len(sections))
	for done, i := range order {
		share := min(wants[i], spare/(len(order)-done))
		spare -= share
		texts[i] = sections[i].within(sections[i].leastSize() + share)
	}
	return lead + strings.Join(texts, "")
}

// withoutMiddle keeps the start and, since a log ends with its verdict, more of the end.
func withoutMiddle(text string, size int) string {
	const gap = "\n[… the middle is left out …]\n"
	if len(text) <= size {
		return text
	}
	room := max(0, size-len(gap))
	start := firstBytes(text, room/3)
	return start + gap + lastBytes(text, room-len(start))
}

// firstBytes returns at most size bytes from the start of a text, and splits no character.
func firstBytes(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

// lastBytes is [firstBytes] for the end of a text.
func lastBytes(text string, size int) string {
	start := max(0, len(text)-size)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}
