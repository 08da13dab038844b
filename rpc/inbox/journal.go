package inbox

import (
	"net/http"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const callsPerPage = 25

// journal lists the calls, newest first.
func (h *handler) journal(r request, p *page) (string, error) {
	list, err := h.rt.Calls(protocol.CallListParams{
		ListParams:  p.listParams(callsPerPage),
		State:       protocol.CallState(p.Query.Get("state")),
		Tool:        p.Query.Get("tool"),
		NewestFirst: true,
	}).Wait(r.Context())
	p.Title = "Journal"
	p.Next = list.NextCursor
	p.Data = list.Calls
	return "journal", err
}

// Tools returns those that the journal can be narrowed to.
func (p *page) Tools() (tools []string) {
	for _, agent := range p.Agents {
		tools = append(tools, agent.Tools...)
	}
	if chosen := p.Query.Get("tool"); chosen != "" {
		tools = append(tools, chosen)
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// story shows all that the journal has of one call.
func (h *handler) story(r request, p *page) (string, error) {
	story, err := h.rt.CallStory(r.PathValue("id")).Wait(r.Context())
	p.Title = story.Call.Tool
	p.Data = story
	return "story", err
}

func (h *handler) cancel(w http.ResponseWriter, r request) error {
	_, err := h.rt.Cancel(protocol.CancelParams{ID: r.PathValue("id"), By: r.by()}).Wait(r.Context())
	if err != nil {
		return err
	}
	return done(w, "The call is cancelled.")
}

// status is a call's state, except that a refusal is told from other failures.
func status(call protocol.CallRecord) string {
	byRule := call.Ruling != nil && call.Ruling.Verdict == protocol.VerdictDeny
	isRefused := byRule || call.DeniedBy != ""
	if isRefused && (call.State == protocol.CallFailed || call.State == protocol.CallReady) {
		return "denied"
	}
	return string(call.State)
}

// decider names the person or the rule that had the last word on a call, or returns "".
func decider(call protocol.CallRecord) string {
	switch {
	case call.CancelledBy != "":
		return "Cancelled by " + call.CancelledBy
	case call.DeniedBy != "":
		return "Denied by " + call.DeniedBy
	case call.Ruling != nil && call.Ruling.Verdict == protocol.VerdictDeny:
		return "Denied by " + call.Ruling.Rule
	case call.Remembered:
		return "Remembered from " + call.ApprovedBy
	case call.EditedArguments != nil:
		return "Edited and approved by " + call.ApprovedBy
	case call.ApprovedBy != "":
		return "Approved by " + call.ApprovedBy
	case call.Ruling != nil && call.Ruling.Verdict == protocol.VerdictAllow:
		return "Allowed by " + call.Ruling.Rule
	case call.Ruling != nil:
		return "Asked for by " + call.Ruling.Rule
	}
	return ""
}
